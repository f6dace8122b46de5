// Package protocol holds the types that all of Hepor's programs share: units, the job file, the settings and the
// bodies of the HTTP API, with their parsing and validation. Package wire has the messages on the bus.
//
// It is pure: it does no I/O and reads no clock. Fields are only ever added. Queueing says how to add one to a job.
package protocol
