package protocol

// EventCode says what an event is about, for programs. An event's message is for people, and its words may change.
// Later releases may add codes. An event has none if it was recorded while a controller of release 1 was in the
// cluster.
type EventCode string

// Users and tokens.
const (
	EventUserSet             EventCode = "user_set"
	EventUserRemoved         EventCode = "user_removed"
	EventUserRoleChanged     EventCode = "user_role_changed"
	EventUserRoleLapsed      EventCode = "user_role_lapsed"
	EventUserAccountGone     EventCode = "user_account_gone"
	EventRolesUnconfirmed    EventCode = "roles_unconfirmed"
	EventGroupRoleSet        EventCode = "group_role_set"
	EventLoggedIn            EventCode = "logged_in"
	EventDashboardSignedIn   EventCode = "dashboard_signed_in"
	EventTokenAdded          EventCode = "token_added"
	EventTokenRevoked        EventCode = "token_revoked"
	EventAdminTokenRequested EventCode = "admin_token_requested"
	EventAccessResumed       EventCode = "access_resumed"
)

// The cluster and its controllers.
const (
	EventClusterStarted          EventCode = "cluster_started"
	EventClusterRestored         EventCode = "cluster_restored"
	EventRestoreNeedsReview      EventCode = "restore_needs_review"
	EventFormatUpgraded          EventCode = "format_upgraded"
	EventBackupTaken             EventCode = "backup_taken"
	EventControllerJoined        EventCode = "controller_joined"
	EventControllerMoved         EventCode = "controller_moved"
	EventControllerRemoved       EventCode = "controller_removed"
	EventControllerDiskLow       EventCode = "controller_disk_low"
	EventLeaderTransferRequested EventCode = "leader_transfer_requested"
	EventHistoryRebuilt          EventCode = "history_rebuilt"
	EventSettingsChanged         EventCode = "settings_changed"
	EventTariffSet               EventCode = "tariff_set"
	EventTariffRemoved           EventCode = "tariff_removed"
	EventTariffExtended          EventCode = "tariff_extended"
	EventMaintenancePlanned      EventCode = "maintenance_planned"
	EventMaintenanceRemoved      EventCode = "maintenance_removed"
	EventRequestRefused          EventCode = "request_refused"
	EventInternalError           EventCode = "internal_error"
	EventPredictorsFailed        EventCode = "predictors_failed"
)

// Hosts.
const (
	EventHostJoined        EventCode = "host_joined"
	EventHostConfigured    EventCode = "host_configured"
	EventHostCalibrated    EventCode = "host_calibrated"
	EventHostRemoved       EventCode = "host_removed"
	EventHostHeld          EventCode = "host_held"
	EventHostHoldEnded     EventCode = "host_hold_ended"
	EventHostDrained       EventCode = "host_drained"
	EventHostResumed       EventCode = "host_resumed"
	EventHostFaulty        EventCode = "host_faulty"
	EventHostNotReady      EventCode = "host_not_ready"
	EventHostSilent        EventCode = "host_silent"
	EventHostConfirmedDead EventCode = "host_confirmed_dead"
	EventHostKeyCloned     EventCode = "host_key_cloned"
	EventHostReportRefused EventCode = "host_report_refused"
)

// Power.
const (
	EventHostWaking        EventCode = "host_waking"
	EventHostBooted        EventCode = "host_booted"
	EventHostSleeping      EventCode = "host_sleeping"
	EventHostPowerCut      EventCode = "host_power_cut"
	EventHostForcedOff     EventCode = "host_forced_off"
	EventHostPowerObserved EventCode = "host_power_observed"
	EventSleepCancelled    EventCode = "sleep_cancelled"
	EventWouldSleep        EventCode = "would_sleep"
	EventWouldWake         EventCode = "would_wake"
	EventAllHostsWoken     EventCode = "all_hosts_woken"
	EventWakeTestStarted   EventCode = "wake_test_started"
	EventWakeTestPassed    EventCode = "wake_test_passed"
	EventWakeTestFailed    EventCode = "wake_test_failed"
	EventPowerFrozen       EventCode = "power_frozen"
	EventPowerThawed       EventCode = "power_thawed"
	EventPowerOutage       EventCode = "power_outage"
)

// Jobs.
const (
	EventJobSubmitted    EventCode = "job_submitted"
	EventJobUpdated      EventCode = "job_updated"
	EventJobCancelled    EventCode = "job_cancelled"
	EventJobHeld         EventCode = "job_held"
	EventJobReleased     EventCode = "job_released"
	EventJobRevoked      EventCode = "job_revoked"
	EventJobReinstated   EventCode = "job_reinstated"
	EventContractRefused EventCode = "contract_refused"
	EventBookingLost     EventCode = "booking_lost"
	EventBookingChanged  EventCode = "booking_changed"
)

// Tasks.
const (
	EventTasksCancelled     EventCode = "tasks_cancelled"
	EventTaskEvicted        EventCode = "task_evicted"
	EventTasksMarkedDone    EventCode = "tasks_marked_done"
	EventTaskStopped        EventCode = "task_stopped"
	EventTaskLost           EventCode = "task_lost"
	EventTaskAdopted        EventCode = "task_adopted"
	EventTaskNotAdopted     EventCode = "task_not_adopted"
	EventTaskGrown          EventCode = "task_grown"
	EventTaskUnshrunk       EventCode = "task_unshrunk"
	EventTaskSqueezed       EventCode = "task_squeezed"
	EventTaskStraggling     EventCode = "task_straggling"
	EventTaskLongTail       EventCode = "task_long_tail"
	EventMigrationRequested EventCode = "migration_requested"
	EventMigrationStarted   EventCode = "migration_started"
	EventMigrationDone      EventCode = "migration_done"
	EventMigrationAborted   EventCode = "migration_aborted"
	EventMigrationHalted    EventCode = "migration_halted"
)

// Services.
const (
	EventServiceScaled       EventCode = "service_scaled"
	EventServiceShort        EventCode = "service_short"
	EventServiceUpdated      EventCode = "service_updated"
	EventServiceUpdateDone   EventCode = "service_update_done"
	EventServiceUpdateHalted EventCode = "service_update_halted"
	EventServiceRolledBack   EventCode = "service_rolled_back"
	EventReplicaAdded        EventCode = "replica_added"
	EventReplicaRetired      EventCode = "replica_retired"
	EventReplicaFailed       EventCode = "replica_failed"
)
