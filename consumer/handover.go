package consumer

// handover takes batches from the reader to the session. The reader goes on adding to
// a batch until the session is free, so none waits behind another, and at most two are held.
type handover struct {
	// offered has the batch that the reader takes back if more records come first.
	offered chan *batch
	// full is for a batch that can take no more. The reader closes it when it ends.
	full chan *batch
}

func newHandover() handover { return handover{offered: make(chan *batch, 1), full: make(chan *batch)} }

// takeOffered returns nil if there is none.
func (h handover) takeOffered() *batch {
	select {
	case offered := <-h.offered:
		return offered
	default:
		return nil
	}
}
