package driver

// Report is what a probe finds out about a BMC. Its texts hold no control characters.
type Report struct {
	URL string `json:"url"`
	// Protocol is the name of the driver, such as "redfish" or "ipmi".
	Protocol string `json:"protocol"`
	Version  string `json:"version,omitempty"`
	Vendor   string `json:"vendor,omitempty"`
	// Fingerprint is that of the BMC's certificate, in the form that bmc.Target takes.
	Fingerprint string `json:"fingerprint,omitempty"`
	// Verified is whether the certificate matched the pin, the CA or the system's roots.
	Verified bool `json:"verified"`
	// Cipher is the IPMI cipher suite that worked.
	Cipher int `json:"cipher,omitempty"`
	// LoginNeeded is set if the probe did not log in and the BMC shows no systems without.
	LoginNeeded bool `json:"login_needed"`
	// Systems holds all of the BMC's systems, whichever the target names. It is never nil.
	Systems []System `json:"systems"`
	// Notes tell a person what the probe left out, and what to do about it.
	Notes []string `json:"notes,omitempty"`
}
