package profiles

import (
	"cmp"
	"slices"

	"go.yaml.in/yaml/v3"

	"example.com/weir/internal/base/secret"
)

// secretKeys are the keys whose values are credentials, or can hold one, in any kind of file.
var secretKeys = []string{
	"access_key", "client_secret", "http", "key", "passphrase", "password", "secret", "secret_key", "session_token",
}

// noteSecrets records the variables that a document names for secrets. It goes by
// the text, since a profile that this process does not use is never read.
func noteSecrets(y *yaml.Node) {
	for i, child := range y.Content {
		noteSecrets(child)
		isValue := y.Kind == yaml.MappingNode && i%2 == 1
		if !isValue || !slices.Contains(secretKeys, y.Content[i-1].Value) {
			continue
		}
		value := cmp.Or(child.Alias, child).Value
		for _, match := range maskedVariable.FindAllStringSubmatch(value, -1) {
			secret.NoteVariable(match[1])
		}
	}
}
