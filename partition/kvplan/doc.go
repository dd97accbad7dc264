// Package kvplan works out which bytes of a paged attention cache go where when
// a prefill rank hands a request to a decode rank with another layout or
// tensor-parallel (TP) size. It moves nothing and imports no other part of
// rankwire; package devicewire/kv runs its plans.
//
// Planning has three levels, and each does its work once:
//
//   - An [Edge] joins two ranks. [NewEdge] takes each rank's [Contract] (its
//     layout) and a [Route] (which parts of which fields cross), and resolves
//     the geometry. For common attention layouts, a [Shape] gives the contracts
//     and [Derive] gives the routes.
//   - A [Plan] is one request on an edge. [Edge.Plan] translates the blocks of
//     two manifests to pages; [Edge.PlanSelection] does so for the blocks that
//     are ready so far.
//   - A [Step] is all fields of a plan, or some: one layer, say. It lists the
//     copies as grids of pages by fields, so its size grows with pages plus
//     fields, not with rows. It can be written as JSON.
//
// Every offset, stride and size is in bytes. Errors wrap one of the package's
// sentinels and name the group or field. Edges, plans and steps are read-only
// and safe for concurrent use; a step shares its slices with its plan.
package kvplan
