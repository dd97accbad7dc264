package cpu

// A dealer sorts rows to the ranks and buckets that a stage's hash gives them.
// The assembly reads its fields.
type dealer struct {
	stride      int
	rank, ranks int
	firstOwner  int
	owners      int    // how many ranks from there on get rows
	mask        int    // picks a bucket on the owner
	piles       []pile // a send block for each rank, then the buckets

	pool   *pool
	hash   labeler
	labels []uint32 // of one page
	source *pile
}

func newDealer(stride int, pages *pool, rank, ranks int) *dealer {
	return &dealer{stride: stride, rank: rank, ranks: ranks, pool: pages, hash: labeler{scratch: new([]plane)}, labels: make([]uint32, pages.pageWords/stride)}
}

// aim prepares to empty source into the given number of buckets, a power of two,
// on each of the first owners ranks.
func (d *dealer) aim(source *pile, columns []uint32, owners, buckets int) {
	wide := make([]uint64, len(columns))
	for i, column := range columns {
		wide[i] = uint64(column) << 32
	}
	d.hash.reset(wide)
	d.source, d.firstOwner, d.owners, d.mask = source, 0, owners, buckets-1
	d.piles = append(d.piles, make([]pile, max(0, d.ranks+buckets-len(d.piles)))...)
}

func (d *dealer) buckets() []pile { return d.piles[d.ranks : d.ranks+d.mask+1] }

// terms counts the rows in the buckets.
func (d *dealer) terms() int64 {
	words := 0
	for i := range d.buckets() {
		words += d.piles[d.ranks+i].words()
	}
	return int64(words / d.stride)
}

func (d *dealer) owner(hash uint32) int { return d.firstOwner + int(uint64(hash)*uint64(d.owners)>>32) }

// pile returns where the row with this tag goes.
func (d *dealer) pile(tag uint64) *pile {
	hash := uint32(tag >> 32)
	if owner := d.owner(hash); owner != d.rank {
		return &d.piles[owner]
	}
	return &d.piles[d.ranks+int(hash)&d.mask]
}

// dealLocally empties the source when there are no other ranks.
func (d *dealer) dealLocally() {
	for page := range d.source.pages() {
		d.label(page)
		d.dealPage(page)
	}
	d.source.forget()
}

// label writes the hash of each row in one page of the source to its tag.
func (d *dealer) label(page int) {
	rows := d.source.at(page)
	label(d.labels[:len(rows)/d.stride], rows, d.source.at(page+1), d.stride, &d.hash)
}

func (d *dealer) dealPage(page int) {
	d.dealRows(d.source.at(page))
	d.pool.put(d.source.at(page))
}

func (d *dealer) dealRows(rows []uint64) {
	for rows = rows[deal(d, rows):]; len(rows) > 0; rows = rows[deal(d, rows):] {
		d.pool.turnPage(d.pile(rows[tagWord]))
	}
}
