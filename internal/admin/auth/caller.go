package auth

import "example.com/weir/profiles"

// Role is what a caller may do. The empty one may do nothing.
type Role string

// The roles.
const (
	Admin    Role = "admin"
	Observer Role = "observer" // only reads, and sees nothing sensitive
	Enqueuer Role = "enqueue"  // only adds jobs and records
)

// Covers reports whether a role can do what needs another. All cover the empty one.
func (r Role) Covers(need Role) bool { return need == "" || r == need || r == Admin }

// or returns the role that can do more. Nobody is given both Observer and Enqueuer.
func (r Role) or(other Role) Role {
	if r.Covers(other) {
		return r
	}
	return other
}

// Caller is who makes a request. A limited role is never in Role, so code that looks only there gives too little.
type Caller struct {
	Name      string          `json:"name"`
	Role      Role            `json:"role" jsonschema:"that holds everywhere; empty if all the caller's roles are limited"`
	Queues    map[string]Role `json:"queues,omitempty" jsonschema:"the roles that are limited to a queue, by its name"`
	Workflows map[string]Role `json:"workflows,omitempty" jsonschema:"likewise"`
}

// newCaller returns one who has in each place the highest role that any of the grants gives there.
func newCaller(name string, grants ...profiles.Grant) Caller {
	c := Caller{Name: name, Queues: map[string]Role{}, Workflows: map[string]Role{}}
	for _, g := range grants {
		role := Role(g.Role)
		if len(g.Queues)+len(g.Workflows) == 0 {
			c.Role = c.Role.or(role)
		}
		for _, queue := range g.Queues {
			c.Queues[queue] = c.Queues[queue].or(role)
		}
		for _, workflow := range g.Workflows {
			c.Workflows[workflow] = c.Workflows[workflow].or(role)
		}
	}
	return c
}

// InQueue returns the caller's role in a queue.
func (c Caller) InQueue(name string) Role { return c.Role.or(c.Queues[name]) }

// InWorkflow returns the caller's role in a workflow.
func (c Caller) InWorkflow(name string) Role { return c.Role.or(c.Workflows[name]) }

// Highest returns the highest role that the caller has anywhere.
func (c Caller) Highest() Role {
	highest := c.Role
	for _, role := range c.Queues {
		highest = highest.or(role)
	}
	for _, role := range c.Workflows {
		highest = highest.or(role)
	}
	return highest
}
