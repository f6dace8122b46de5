package client

import (
	"net/http"
	"testing"

	"github.com/heporcloud/hepor/protocol"
)

func TestAJobIsFoundByANameThatLooksLikeAZero(t *testing.T) {
	c := newCluster(t)
	client := c.client(c.serve(func(w http.ResponseWriter, r *http.Request) {
		reply(http.StatusOK, []protocol.Job{{Name: r.URL.Query().Get("name")}})(w, r)
	}))
	for _, name := range []string{"false", "0"} {
		if asked := must(client.Jobs(t.Context(), JobQuery{Name: name}))[0].Name; asked != name {
			t.Errorf("asked for %q, want %q", asked, name)
		}
	}
}

func TestNoJobIsSentWithTextThatJSONWouldChange(t *testing.T) {
	c := newCluster(t)
	client := c.client(c.serve(reply(http.StatusOK, noBody{})))
	spec := protocol.JobSpec{Command: []string{"cat", "\xff"}, Service: &protocol.ServiceSpec{}}
	_, submit := client.Submit(t.Context(), spec)
	_, quote := client.Quote(t.Context(), spec)
	_, update := client.UpdateService(t.Context(), 1, spec)
	if codeOf(submit) != protocol.Invalid || codeOf(quote) != protocol.Invalid || codeOf(update) != protocol.Invalid {
		t.Errorf("got %v, %v and %v", submit, quote, update)
	}
}
