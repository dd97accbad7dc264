package arena

// Usage counts bytes. Live bytes are those that blocks asked for; reserved
// bytes are those that the arena has from the device.
type Usage struct {
	Live, PeakLive         int
	Reserved, PeakReserved int
}

func (u *Usage) addLive(n int) {
	u.Live += n
	u.PeakLive = max(u.PeakLive, u.Live)
}

func (u *Usage) addReserved(n int) {
	u.Reserved += n
	u.PeakReserved = max(u.PeakReserved, u.Reserved)
}

// PoolReport describes the pages of one kind.
type PoolReport struct {
	Usage
	PageSize      int // the longest, for address ranges; 0 for whole pages that follow their blocks
	Pages         int
	OutdatedPages int // of Pages
}

// Work counts what the arena has done that takes time on a GPU.
type Work struct {
	DriverCalls    int // those of CUDA that allocate, reserve, create, map, grant, unmap or release memory
	BytesBacked    int // mapped into address ranges, whether new or remapped
	Waits          int // times that a stream or the host was made to wait for a stream
	Plans          int // relocations that were planned, whether or not they moved anything
	BytesRelocated int
	Copies         int // queued to move blocks
}

// A Report describes an arena at one moment.
type Report struct {
	Usage
	Work
	Budget                                 int
	Small, Adaptive, Persistent, Dedicated PoolReport
}

// Report describes the arena. It may be called after Close.
func (a *Arena) Report() Report {
	a.mu.Lock()
	defer a.mu.Unlock()
	of := func(id int) PoolReport {
		p := &a.pools[id]
		return PoolReport{p.Usage, p.pageSize, len(p.pages), p.outdated}
	}
	return Report{a.total, a.work, a.cfg.Budget, of(smallPool), of(adaptivePool), of(persistentPool), of(dedicatedPool)}
}
