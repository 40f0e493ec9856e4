// Package profiles reads the files that users write: workflow files, queue files and
// access files. It holds their keys, defaults and checks, and returns plain settings.
//
// Loading checks each setting by itself and reports every mistake with its line.
// Whether the steps fit together is for the planner to say. Nothing here touches
// input, output or state. A key that is read here is in the JSON Schema by that alone.
//
// This package is part of the engine, and is not a stable API. Programs use the
// packages workflow and queue.
package profiles
