// Package engine makes all of a cluster's decisions.
package engine
