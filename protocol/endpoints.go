package protocol

// Endpoints are the addresses of one controller that agents and clients use, each as host:port.
type Endpoints struct {
	Name string `json:"name"`
	API  string `json:"api"`
	Bus  string `json:"bus"`
}
