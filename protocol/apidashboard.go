package protocol

import "time"

// SignInLink lets one browser sign in to the dashboard, as the user who asked for it.
type SignInLink struct {
	// Code goes after "#/sign-in/" in the dashboard's address. It works once.
	Code    string    `json:"code"`
	Expires time.Time `json:"expires"`
	// URL is where browsers reach the dashboard, if the administrator has said.
	URL string `json:"url,omitempty"`
}
