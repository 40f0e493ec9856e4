// Package corrections tests back-outs, reruns, replacements and restatements against clean runs, and explain and
// find against the rows.
package corrections
