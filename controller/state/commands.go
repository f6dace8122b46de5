package state

import "reflect"

// commands lists every command, with the first format that has it and its name in the log, which never changes.
//
// A new command is a struct with JSON tags and an apply method, and one line here, in a format that is not released
// yet.
var commands = []commandKind{
	// Jobs
	kindOf[Submit](Format1, "submit"),
	kindOf[Cancel](Format1, "cancel"),
	kindOf[Update](Format1, "update"),
	kindOf[Place](Format1, "place"),
	kindOf[Progress](Format1, "progress"),
	kindOf[Lose](Format1, "lose"),
	kindOf[Evict](Format1, "evict"),
	kindOf[Grow](Format1, "grow"),
	kindOf[EvictShrunk](Format1, "give-way"),
	kindOf[Mark](Format1, "mark"),

	// Contracts
	kindOf[AddQuote](Format1, "add-quote"),
	kindOf[Accept](Format1, "accept"),
	kindOf[Book](Format1, "book"),
	kindOf[Rebook](Format1, "rebook"),

	// Migrations
	kindOf[Migrate](Format1, "migrate"),
	kindOf[AbortMove](Format1, "abort-move"),

	// Services
	kindOf[AddReplica](Format1, "add-replica"),
	kindOf[RetireReplica](Format1, "retire-replica"),
	kindOf[EndReplica](Format1, "end-replica"),
	kindOf[ScaleService](Format1, "scale-service"),
	kindOf[UpdateService](Format1, "update-service"),
	kindOf[RollBack](Format1, "roll-back"),
	kindOf[FinishUpdate](Format1, "finish-update"),
	kindOf[RecordDemand](Format1, "record-demand"),
	kindOf[ReportShortage](Format1, "starve"),

	// Hosts
	kindOf[Configure](Format1, "configure"),
	kindOf[Import](Format1, "import"),
	kindOf[Enrol](Format1, "enrol"),
	kindOf[Remove](Format1, "remove"),
	kindOf[Describe](Format1, "describe"),
	kindOf[Learn](Format1, "learn"),
	kindOf[SetHold](Format1, "set-hold"),
	kindOf[WakeAll](Format1, "wake-all"),
	kindOf[EndHold](Format1, "end-hold"),
	kindOf[Release](Format1, "release"),
	kindOf[Drain](Format1, "drain"),
	kindOf[Resume](Format1, "resume"),
	kindOf[MarkFaulty](Format1, "mark-faulty"),
	kindOf[StartTest](Format1, "start-test"),
	kindOf[FailTest](Format1, "fail-test"),
	kindOf[AddWindow](Format1, "add-window"),
	kindOf[RemoveWindow](Format1, "remove-window"),

	// Power and energy
	kindOf[Wake](Format1, "wake"),
	kindOf[Sleep](Format1, "sleep"),
	kindOf[Advance](Format1, "advance"),
	kindOf[Withdraw](Format1, "withdraw"),
	kindOf[CancelSleep](Format1, "call-off"),
	kindOf[FailIntent](Format1, "give-up"),
	kindOf[Boot](Format1, "boot"),
	kindOf[Observe](Format1, "observe"),
	kindOf[Advise](Format1, "advise"),
	kindOf[SetCapped](Format2, "set-capped"),
	kindOf[SetOrphaned](Format2, "set-orphaned"),
	kindOf[Settle](Format1, "settle"),
	kindOf[SetTariff](Format1, "set-tariff"),
	kindOf[ExtendTariff](Format1, "extend-tariff"),

	// Users and tokens
	kindOf[SetUser](Format1, "set-user"),
	kindOf[RemoveUser](Format1, "remove-user"),
	kindOf[SetGroupRole](Format1, "set-group-role"),
	kindOf[AddToken](Format1, "add-token"),
	kindOf[RevokeToken](Format1, "revoke-token"),
	kindOf[LogIn](Format1, "log-in"),
	kindOf[AddLink](Format1, "add-link"),
	kindOf[SignIn](Format1, "sign-in"),
	kindOf[CheckAccounts](Format2, "check-accounts"),
	kindOf[LapseRoles](Format2, "lapse-roles"),

	// Restores
	kindOf[Restore](Format1, "restore"),
	kindOf[ResumeJobs](Format2, "resume-jobs"),
	kindOf[MarkDone](Format2, "mark-done"),
	kindOf[Adopt](Format2, "adopt"),
	kindOf[ResumeAccess](Format2, "resume-access"),

	// The cluster
	kindOf[Bootstrap](Format1, "found"),
	kindOf[AddMember](Format1, "admit"),
	kindOf[RemoveMember](Format1, "expel"),
	kindOf[SetFreeze](Format1, "freeze"),
	kindOf[Thaw](Format1, "thaw"),
	kindOf[SetSettings](Format1, "set-settings"),
	kindOf[Upgrade](Format1, "upgrade"),
	kindOf[SaveModels](Format2, "save-models"),
	kindOf[MarkAlertsPosted](Format2, "mark-alerts-posted"),
	kindOf[Note](Format1, "note"),
}

// commandKind is what the log knows of a type of command.
type commandKind struct {
	name   string
	since  Format
	create func() Command
}

type commandPointer[T any] interface {
	*T
	Command
}

func kindOf[T any, P commandPointer[T]](since Format, name string) commandKind {
	return commandKind{name: name, since: since, create: func() Command { return P(new(T)) }}
}

var kindByName, kindByType = indexCommands()

func indexCommands() (map[string]commandKind, map[reflect.Type]commandKind) {
	byName, byType := map[string]commandKind{}, map[reflect.Type]commandKind{}
	for _, kind := range commands {
		byName[kind.name], byType[reflect.TypeOf(kind.create())] = kind, kind
	}
	return byName, byType
}

// Name returns a command's name in the log, or "" if it is not listed.
func Name(command Command) string { return kindByType[reflect.TypeOf(command)].name }
