package protocol

import "testing"

func TestALaterDriverIsKnownByItsScheme(t *testing.T) {
	if err := (PowerControl{Driver: "plug", URL: "plugs://p", Outlet: true}).Validate(); err != nil {
		t.Error(err)
	}
	checkRefusal(t, PowerControl{Driver: "plug", URL: "https://p"}.Validate(), "not a driver")
	checkRefusal(t, PowerControl{Driver: "plug", URL: "plug"}.Validate(), "not a driver")
	checkRefusal(t, PowerControl{Driver: WakeOnLAN, Outlet: true}.Validate(), "outlet")
}
