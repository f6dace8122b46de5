package wire

import "testing"

func TestASubjectNamesItsSender(t *testing.T) {
	if host := Sender(TopicReport.From("rack2-07")); host != "rack2-07" {
		t.Errorf("the sender is %q", host)
	}
}

func TestARestoreOutranksAnyTerm(t *testing.T) {
	rising := []Stamp{{Term: 1, Revision: 9}, {Term: 2, Revision: 1}, {Term: 2, Revision: 2}, {Epoch: 1}}
	for i := range rising[1:] {
		if rising[i].Compare(rising[i+1]) >= 0 {
			t.Errorf("%+v is not older than %+v", rising[i], rising[i+1])
		}
	}
}
