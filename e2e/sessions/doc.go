// Package sessions tests random workflows with sessions and windows against a
// sequential reference that shares no code with the engine.
package sessions
