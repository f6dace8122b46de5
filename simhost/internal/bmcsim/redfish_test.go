package bmcsim_test

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/internal/bmcsim"
)

func ask(t *testing.T, b *bmcsim.Redfish, method, path, body string) *httptest.ResponseRecorder {
	t.Helper()
	request := httptest.NewRequestWithContext(t.Context(), method, "/redfish/v1"+path, strings.NewReader(body))
	request.SetBasicAuth(account.Username, account.Password)
	response := httptest.NewRecorder()
	b.ServeHTTP(response, request)
	return response
}

func TestBadResetsAreRejected(t *testing.T) {
	chassis, machines := newChassis()
	must(t, chassis.SetFault("", bmcsim.Conflict, true))
	for body, want := range map[string]int{
		`{"ResetType": "ForceOff"}`:        http.StatusConflict,
		`{"ResetType": "PushPowerButton"}`: http.StatusBadRequest,
		`{"ResetType": "On"`:               http.StatusBadRequest,
	} {
		if got := ask(t, chassis, "POST", "/Systems/arm-1/Actions/ComputerSystem.Reset", body).Code; got != want {
			t.Errorf("%s: got %d, want %d", body, got, want)
		}
	}
	machines[0].expect(t, protocol.PowerOff)
}

func TestReorderListsTheGPUBoardFirstAndTurnsTheRest(t *testing.T) {
	chassis, _ := newChassis()
	must(t, chassis.SetFault("", bmcsim.Reorder, true))
	ids := regexp.MustCompile(`GPU|arm-\d`)
	for _, want := range []string{"GPU arm-2 arm-3 arm-1", "GPU arm-3 arm-1 arm-2"} {
		listing := ask(t, chassis, "GET", "/Systems/", "").Body.String()
		if got := strings.Join(ids.FindAllString(listing, -1), " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
