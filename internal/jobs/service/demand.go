package service

// waiting returns how many of the jobs whose turn has come could start now, given a thread.
func (q *queue) waiting(runnable int64) int64 {
	if q.state(q.conn.controls()) != Running {
		return 0
	}
	return runnable
}

// desiredWorkers is how many workers it takes to have a thread for each job that runs or waits. Those that
// run count, or else workers would be stopped as soon as they had all started one.
func (q *queue) desiredWorkers(running, waiting int64) int {
	if q.Virtual {
		return 0
	}
	if q.Spacing > 0 { // most wait for the rate limit, so another worker helps only once all threads are busy
		waiting = min(waiting, 1)
	}
	threads := int64(q.Threads)
	return int(min((running+waiting+threads-1)/threads, int64(q.address.Partitions)))
}

// DesiredWorkers is how many nodes of this one's type the queues call for, and at least 1. A
// worker has threads for each queue, so that is the most that any one of them calls for.
func (s *Service) DesiredWorkers(queues []Status) int {
	desired := 1
	for _, q := range queues {
		if s.runsHere(q.NodeType) {
			desired = max(desired, q.DesiredWorkers)
		}
	}
	return desired
}

// Waiting returns, by queue, the jobs that could start now in the partitions that run in this process.
func (s *Service) Waiting() map[string]int64 {
	all := map[string]int64{}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn != nil {
		s.conn.eachUsersQueue(func(q *queue) {
			var runnable int64
			for i := range q.runners {
				if p := q.runners[i].Load(); p != nil && q.worker.Load() != nil {
					runnable += p.runnable.Load()
				}
			}
			all[q.Name] = q.waiting(runnable)
		})
	}
	return all
}
