package record

// storedNames go into hashes and stored texts, so they never change.
var storedNames = [len(typeNames)]string{"null", "string", "int", "decimal", "float", "bool", "timestamp"}

// StoredName names the type in stored data. String names it to people, and may be reworded.
func (t Type) StoredName() string { return storedNames[t] }
