package protocol

import "time"

// Charges are what some energy cost and emitted, at the rates of the time when it was drawn.
type Charges struct {
	// Cost and CO2 are nil if the tariff had no rate for any of the energy.
	Cost *Money `json:"cost"`
	CO2  *Grams `json:"co2_grams"`
	// A source is Measured if at least 95% of the energy was metered, and rated without a forecast or a typed intensity.
	CostSource EnergySource `json:"cost_source,omitempty"`
	CO2Source  EnergySource `json:"co2_source,omitempty"`
	// WithoutCost and WithoutCO2 are the energy that a Cost or a CO2 leaves out, because it was drawn with no rate set.
	WithoutCost Joules `json:"without_cost_joules,omitempty"`
	WithoutCO2  Joules `json:"without_co2_joules,omitempty"`
}

// Amounts are energy with its charges.
type Amounts struct {
	Energy Joules       `json:"energy_joules"`
	Source EnergySource `json:"energy_source"`
	Charges
}

// Grouping is what a report has a row for.
type Grouping string

// The groupings.
const (
	ByUser Grouping = "user"
	ByJob  Grouping = "job"
	ByHost Grouping = "host"
)

// EnergyReport divides the energy of a period. Its rows add up to its total.
type EnergyReport struct {
	By Grouping `json:"by"`
	// From and Until are the period that is covered: the one asked for, moved to the bounds of history's sums.
	From     time.Time   `json:"from"`
	Until    time.Time   `json:"until"`
	Currency string      `json:"currency"`
	Rows     []ReportRow `json:"rows"`
	Total    Amounts     `json:"total"`
	// Saved is against Baseline. It is nil in a report on one user.
	Saved    *Amounts `json:"saved"`
	Baseline string   `json:"baseline"`
}

// ReportRow is a user, a job or a host, or energy that belongs to none.
type ReportRow struct {
	// Kind is the report's Grouping, or "idle", "off" or "switching", or "other" for the sum of the rows beyond the
	// limit and of jobs that have left history.
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Job and Owner go with a job.
	Job   JobID    `json:"job,omitempty"`
	Owner UserName `json:"owner,omitempty"`
	Amounts
	// Uses divides a host's energy.
	Uses *HostUses `json:"uses,omitempty"`
}

// HostUses are what a host's energy was spent on.
type HostUses struct {
	Tasks     Joules `json:"tasks_joules"`
	Idle      Joules `json:"idle_joules"`
	Off       Joules `json:"off_joules"`
	Switching Joules `json:"switching_joules"`
}

// Savings are the accounts of the present hosts, since each was added.
type Savings struct {
	Currency string  `json:"currency"`
	Used     Amounts `json:"used"`
	// Saved is against Baseline. Advised is what the sleeps of advise mode would have saved.
	Saved    Amounts `json:"saved"`
	Advised  Amounts `json:"advised"`
	Baseline string  `json:"baseline"`
}

// Usage is the power and load of a host, or of the cluster, over time.
type Usage struct {
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
	Step  Duration  `json:"step_s"`
	// Points are oldest first. A step of which nothing is known has none.
	Points []UsagePoint `json:"points"`
}

// UsagePoint holds the means over the step that starts at Time.
type UsagePoint struct {
	Time      time.Time `json:"time"`
	Watts     Watts     `json:"watts"`
	TaskWatts Watts     `json:"task_watts"`
	// AlwaysOn is an estimate of Watts if no host had slept.
	AlwaysOn Watts `json:"always_on_watts"`
	// Load is the share of all cores, asleep or not, that was reserved.
	Load    float64 `json:"load"`
	HostsOn float64 `json:"hosts_on"`
}

// Tariff is what a kilowatt hour costs and emits.
type Tariff struct {
	Currency string `json:"currency"`
	// Price and Carbon are nil if they are not set.
	Price  *Rates `json:"price"`
	Carbon *Rates `json:"carbon"`
}

// Rates are one quantity of a tariff: a plan, a series, or a plan until a series begins.
type Rates struct {
	RatePlan
	// Points counts the series, which covers the time between From and Until.
	Points int       `json:"points,omitempty"`
	From   time.Time `json:"from,omitzero"`
	Until  time.Time `json:"until,omitzero"`
	Now    float64   `json:"now"`
	// Hours are the means of the hours that were asked for.
	Hours []HourlyRate `json:"hours"`
}

// HourlyRate is the mean rate of the hour that starts at Time.
type HourlyRate struct {
	RatePoint
	// Forecast is set if the series does not cover the hour.
	Forecast bool `json:"forecast"`
}

// PlanRequest replaces the prices or the carbon intensity with a plan.
type PlanRequest struct {
	// A timetable without a TimeZone is in that of the settings.
	RatePlan
	// Currency is unchanged if it is empty. Another than the tariff has is refused without Relabel, which gives past
	// costs the new label too.
	Currency string `json:"currency,omitempty"`
	Relabel  bool   `json:"relabel,omitempty"`
}

// SeriesRequest adds to a series. It has either Points, in order, or CSV.
type SeriesRequest struct {
	Points []RatePoint `json:"points,omitempty"`
	// CSV is the text of a table of times and values. Column names the values, TimeZone is that of times that name none
	// (by default UTC), and DateOrder is "dmy" or "mdy".
	CSV       string `json:"csv,omitempty"`
	Column    string `json:"column,omitempty"`
	TimeZone  string `json:"time_zone,omitempty"`
	DateOrder string `json:"date_order,omitempty"`
	// Currency and Relabel are as in a PlanRequest.
	Currency string `json:"currency,omitempty"`
	Relabel  bool   `json:"relabel,omitempty"`
}
