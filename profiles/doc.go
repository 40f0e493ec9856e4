// Package profiles reads the workflow file: its types, defaults and validation.
//
// Load checks each setting by itself and reports every mistake with its line.
// Whether the steps fit together is for the planner to say. Nothing here touches
// input, output or state.
package profiles
