// Package wire holds the messages between agents and controllers, and the subjects of the bus that carries them.
//
// It is pure, like protocol. Fields are only ever added, since a controller must understand every earlier agent.
package wire
