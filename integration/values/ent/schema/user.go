// Package schema is what the parent package is generated from.
package schema

import (
	"entgo.io/ent"
	"entgo.io/ent/schema/edge"
	"entgo.io/ent/schema/field"
)

// User has a field that its JSON hides, one that may be nil, and an edge.
type User struct{ ent.Schema }

// Fields lists the columns.
func (User) Fields() []ent.Field {
	return []ent.Field{
		field.String("name"),
		field.String("password_hash").Sensitive(),
		field.Bool("subscribed").Optional().Nillable(),
	}
}

// Edges lists the relations.
func (User) Edges() []ent.Edge {
	return []ent.Edge{edge.To("reports", User.Type).From("manager").Unique()}
}
