package profiles

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// MergeSettings returns a queue's settings with some keys changed. Both texts are JSON or
// YAML, and the first may be empty. A key that is changed to null goes back to its default.
func MergeSettings(queue, settings, changes string) (string, error) {
	var old, changed yaml.Node
	if err := yaml.Unmarshal([]byte(settings), &old); err != nil {
		return "", err
	}
	err := yaml.Unmarshal([]byte(changes), &changed)
	if err != nil || len(changed.Content) == 0 || changed.Content[0].Kind != yaml.MappingNode {
		return "", Position{File: "queue " + queue}.Errorf("expected the settings to change, such as {\"threads\": 2}")
	}
	var pairs [][]*yaml.Node
	if len(old.Content) > 0 {
		pairs = slices.Collect(slices.Chunk(old.Content[0].Content, 2))
	}
	for change := range slices.Chunk(changed.Content[0].Content, 2) {
		pairs = slices.DeleteFunc(pairs, func(pair []*yaml.Node) bool { return pair[0].Value == change[0].Value })
		if change[1].ShortTag() != "!!null" {
			pairs = append(pairs, change)
		}
	}
	merged, err := yaml.Marshal(&yaml.Node{Kind: yaml.MappingNode, Content: slices.Concat(pairs...)})
	return string(merged), err
}
