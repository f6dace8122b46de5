package wire

import (
	"strings"

	"github.com/heporcloud/hepor/protocol"
)

// Topic is a kind of message on the bus. Every message is JSON.
type Topic string

// What an agent sends, each under Topic.From its own host. The subject, which the bus enforces, says who speaks.
const (
	// TopicReport carries a Report.
	TopicReport Topic = "report"
	// TopicStats carries Stats, which are also the heartbeat.
	TopicStats Topic = "stats"
	// TopicSpec carries a SpecRequest, answered by a SpecReply.
	TopicSpec Topic = "spec"
	// TopicOutput carries an OutputChunk, answered by an OutputAck.
	TopicOutput Topic = "output"
	// TopicInput carries an InputPosition, answered by an InputReply.
	TopicInput Topic = "input"
	// TopicLogin carries a LoginRequest, answered by a LoginReply.
	TopicLogin Topic = "login"
	// TopicAccounts carries an AccountsQuery, answered by an AccountsPage.
	TopicAccounts Topic = "accounts"
	// TopicAccountsReport carries an AccountsReport, answered by an AccountsAck.
	TopicAccountsReport Topic = "accounts-report"
)

// What an agent receives, each under Topic.To its own host.
const (
	// TopicDesired carries a Desired.
	TopicDesired Topic = "desired"
	// TopicMeter carries a MeterReading.
	TopicMeter Topic = "meter"
	// TopicRelay carries a WakeRelay.
	TopicRelay Topic = "relay"
	// TopicInputReady carries the InputPosition for which a chunk has come, so that the agent asks again at once.
	TopicInputReady Topic = "input-ready"
	// TopicInbox is the prefix of the agent's reply subjects. A controller replies nowhere else.
	TopicInbox Topic = "inbox"
)

// From returns the subject on which a host's agent sends t.
func (t Topic) From(host protocol.HostName) string { return "from." + string(host) + "." + string(t) }

// To returns the subject on which a host's agent receives t.
func (t Topic) To(host protocol.HostName) string { return "to." + string(host) + "." + string(t) }

// Sender returns the host in a subject made by Topic.From.
func Sender(subject string) protocol.HostName {
	host, _, _ := strings.Cut(strings.TrimPrefix(subject, "from."), ".")
	return protocol.HostName(host)
}

// Version is the version of the messages between agents and controllers. Added fields do not change it. A receiver
// ignores a message of a later version and says so; a controller understands every earlier one.
const Version = 1
