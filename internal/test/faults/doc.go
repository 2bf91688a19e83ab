// Package faults is the fault suite. Its tests run the real binary as several
// processes on real Redis and real Kafka, make something fail, and then hold
// every board against the model. FAULT_SEED repeats the events of a run.
package faults
