// Package controller runs one controller of a cluster: Raft, the bus, the HTTP API and, while it leads, the engine.
//
// Run builds a node, which connects these parts: folder is the locked data folder, and credentials are the keys in it.
// replica is this controller's copy of the state and its view of the leader. membership adds and removes controllers.
// leaderLoop starts a term at each election that is won, in which agentHandler takes the agents' messages to the engine
// and effects carries out its decisions. busRunner runs the NATS server. outputService holds what tasks print.
// retention and diskMonitor keep the disk within its limits.
//
// The package holds no policy of its own, and imports neither the agent nor simhost.
package controller
