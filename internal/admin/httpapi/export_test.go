package httpapi

// Patterns lists every route that is served, but for the health checks and the way to log in.
func Patterns() (api, others []string) {
	for _, r := range (Config{}).routes() {
		api = append(api, r.pattern)
	}
	for _, r := range (Config{}).otherRoutes() {
		others = append(others, r.pattern)
	}
	return api, others
}
