package protocol

import "fmt"

// Revocation says which right the owner of a job has lost. Nothing of such a job starts, and what runs is left running.
type Revocation string

// The rights.
const (
	// OwnerRemoved is final: a later user of the same name is somebody else.
	OwnerRemoved Revocation = "owner-removed"
	// AccountMissing means that the owner's login host no longer has their Unix account.
	AccountMissing Revocation = "account-missing"
	RoleRevoked    Revocation = "role"
	// AdminRevoked is of a maintenance job.
	AdminRevoked   Revocation = "admin"
	AccountChanged Revocation = "account-changed"
	RootRevoked    Revocation = "root"
)

// Words says what has happened to the owner.
func (r Revocation) Words(owner UserName) string {
	switch r {
	case OwnerRemoved:
		return fmt.Sprintf("the user %s who submitted it has been removed", owner)
	case AccountMissing:
		return fmt.Sprintf("the Unix account of %s is gone from the login host", owner)
	case AdminRevoked:
		return fmt.Sprintf("it is a maintenance job, and %s is no longer an administrator", owner)
	case AccountChanged:
		return fmt.Sprintf("%s no longer has the Unix account that it was submitted under", owner)
	case RootRevoked:
		return fmt.Sprintf("%s may no longer run tasks as root", owner)
	default:
		return fmt.Sprintf("%s no longer has a role that may run jobs", owner)
	}
}
