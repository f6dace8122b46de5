package state

// Access holds the users and their tokens.
type Access struct{}
