//! What can be asked of a grid. Each query that allocates its result has an `_into` form for graphs.

use broadleaf_algorithms::{PairWriter, Reporter, Scanner, require};
use broadleaf_device::{Buffer, Slice, SliceMut, Stream, Table};

use super::memory::Kind;
use crate::cloud::CloudSource;
use crate::lists::{DISTANCES, FillLists, INDICES, Lists, PAIRS};
use crate::pairs::{FindPairs, Neighbors, POINTS};
use crate::queries::*;
use crate::sort::SortLists;
use crate::{HashGrid, ListOptions, NeighborLists, PairList, Query, Result};

/// From this many other points on, sorting them by cell saves more time than it takes.
const MANY_QUERIES: u32 = 1 << 15;

fn expect_list_kernels(stream: &Stream, queries: &Queries<'_>) {
    let searches = match queries.is_plain() {
        true => "CountInParts CountPlain IndicesPlain DistancesPlain SortedPairsPlain",
        false => "CountAny IndicesAny DistancesAny SortedPairsAny",
    };
    stream.expect_kernels(&[searches, "SumChunks WriteSums SortLists"]);
}

pub(super) fn expect_radius(radius: f64) -> Result<()> {
    require!(radius >= 0.0, "the radius cannot be {radius}");
    Ok(())
}

pub(super) fn expect_len(name: &str, found: usize, expected: usize) -> Result<()> {
    require!(found == expected, "the array for the {name} must have {expected} items, not {found}");
    Ok(())
}

/// `live` is one number that limits the queries, or empty.
fn count(
    stream: &Stream,
    queries: Queries<'_>,
    live: Slice<'_, u32>,
    counts: SliceMut<'_, u32>,
) -> Result<()> {
    // About as many as a large GPU has threads for, at three each.
    const FEW: u32 = 40_000;
    // A CPU gains nothing, so there it only lets the kernel be tested.
    let has_parts = queries.rows <= FEW && (stream.device().is_cuda() || cfg!(test));
    if has_parts && queries.is_plain() && !queries.only_higher {
        let kernel = CountInParts { queries, counts };
        return Ok(stream.launch_blocks(kernel.runs() as usize, kernel)?);
    }
    in_either_form!(PLAIN = queries.is_plain(), {
        let kernel = CountNeighbors::<PLAIN> { queries, counts };
        Ok(stream.launch_counted(queries.rows as usize, live, kernel)?)
    })
}

/// Counts, scans, fills and perhaps sorts a list for each query. Lists of only the higher neighbours hold pairs.
fn write_lists(
    stream: &Stream,
    mut queries: Queries<'_>,
    live: Slice<'_, u32>,
    scanner: &Scanner,
    list: PairWriter<'_>,
    options: &ListOptions,
) -> Result<()> {
    count(stream, queries, live, scanner.view().counts)?;
    scanner.run_with(stream, live, list)?;
    // The count has reported the invalid ones.
    queries.others.status = Reporter::absent();
    let (rows, item_words) = (queries.rows as usize, if queries.only_higher { 2 } else { 1 });
    let distance_words = options.distances.map_or(0, |precision| precision as u32 / 4);
    let first_item = distance_words as usize * list.capacity() as usize;
    let (offsets, words) = (scanner.sums().slice(), list.words());
    let lists = Lists { offsets, words, distance_words, item_words, first_item };
    in_either_form!(PLAIN = queries.is_plain(), {
        match (queries.only_higher, distance_words) {
            (true, _) => stream.launch_counted(rows, live, FillLists::<PLAIN, PAIRS> { queries, lists }),
            (_, 0) => stream.launch_counted(rows, live, FillLists::<PLAIN, INDICES> { queries, lists }),
            _ => stream.launch_counted(rows, live, FillLists::<PLAIN, DISTANCES> { queries, lists }),
        }
    })?;
    if options.is_sorted {
        let runs = SortLists::runs(offsets.len() as u32 - 1);
        stream.launch_blocks(runs as usize, SortLists { lists, live })?;
    }
    Ok(())
}

impl HashGrid {
    pub(super) fn query_rows(&self, stream: &Stream, query: &Query<'_>) -> Result<usize> {
        query.others.as_ref().map_or_else(|| self.rows(stream), |others| others.rows())
    }

    pub(super) fn resolve<'a>(&'a self, stream: &Stream, query: &'a Query<'_>) -> Result<Queries<'a>> {
        expect_radius(query.radius)?;
        let absent = Table::absent();
        let mut others = CloudSource {
            positions: absent,
            mask: absent,
            groups: absent,
            count: absent,
            status: Reporter::absent(),
            group_count: 0,
            skips_invalid: false,
            are_queries: true,
        };
        if let Some(cloud) = &query.others {
            others = CloudSource {
                are_queries: true,
                group_count: self.domain.group_count(),
                ..cloud.resolve(stream)?
            };
            self.expect_like(stream, &others)?;
        }
        if !others.count.is_absent() || stream.is_capturing()? {
            self.monitor.defer();
        }
        Ok(Queries {
            grid: self.view(),
            sorted: self.view(),
            are_own: query.others.is_none(),
            only_higher: false,
            status: self.monitor.reporter(),
            others,
            radius: query.radius,
            rows: self.query_rows(stream, query)? as u32,
        })
    }

    /// Gives `search` the queries, in cell order if there are many.
    fn in_order(
        &self,
        stream: &Stream,
        queries: Queries<'_>,
        search: impl FnOnce(Queries<'_>) -> Result<()>,
    ) -> Result<()> {
        if queries.are_own || queries.rows < MANY_QUERIES {
            return search(queries);
        }
        let kind =
            Kind { is_double: queries.others.is_double(), has_groups: self.has_groups(), is_rounded: false };
        let memory = self.scratch.for_queries(stream, queries.rows as usize, kind)?;
        memory.build(stream, queries.others, self.domain.lattices())?;
        let others = CloudSource { positions: Table::absent(), ..queries.others };
        search(Queries { sorted: memory.view(self.domain.lattices()), others, ..queries })
    }

    /// A query of no rows launches nothing, and so could not notice in a replay that it lacks some.
    pub(super) fn check_if_empty(&self, stream: &Stream, queries: &Queries<'_>) -> Result<()> {
        if queries.rows == 0 && queries.are_own {
            stream.launch(1, ListOrder { queries: *queries, order: SliceMut::empty() })?;
        }
        Ok(())
    }

    /// The number of neighbours of each query.
    pub fn counts(&self, stream: &Stream, query: &Query<'_>) -> Result<Buffer<u32>> {
        let counts = Buffer::for_overwrite(stream, self.query_rows(stream, query)?)?;
        self.counts_into(stream, query, &counts).map(|()| counts)
    }

    /// [`counts`](Self::counts) into a buffer with one item a query.
    pub fn counts_into(&self, stream: &Stream, query: &Query<'_>, counts: &Buffer<u32>) -> Result<()> {
        let queries = self.resolve(stream, query)?;
        expect_len("counts", counts.len(), queries.rows as usize)?;
        let _alone = self.memory.header.exclusively();
        self.check_if_empty(stream, &queries)?;
        self.in_order(stream, queries, |queries| count(stream, queries, Slice::empty(), counts.slice_mut()))
    }

    /// Each query's neighbours. Capturable if the lists are for this many queries.
    pub fn lists(&self, stream: &Stream, query: &Query<'_>, lists: &mut NeighborLists) -> Result<()> {
        let (queries, NeighborLists { items, scanner, options }) = (self.resolve(stream, query)?, lists);
        let rows = queries.rows as usize;
        stream.device().expect_same(&items.device())?;
        expect_list_kernels(stream, &queries);
        if scanner.sums().len() != rows + 1 {
            require!(
                !scanner.sums().is_held(),
                "a graph relies on the lists being for {} queries, not {rows}",
                scanner.sums().len() - 1
            );
            *scanner = Scanner::new(stream, rows)?;
        }
        let _alone = self.memory.header.exclusively();
        self.check_if_empty(stream, &queries)?;
        items.fill(stream, &[&self.monitor], |list| {
            let others = CloudSource { status: *list.status(), ..queries.others };
            self.in_order(stream, Queries { others, ..queries }, |queries| {
                write_lists(stream, queries, Slice::empty(), scanner, list, options)
            })
        })?;
        // The search itself may have found fault with the count of the queries.
        if !queries.others.count.is_absent() && !stream.is_capturing()? {
            self.monitor.check_input(stream)?;
        }
        Ok(())
    }

    /// Each pair of the grid's points that are at most `radius` apart, once, the lower index first. Capturable.
    pub fn pairs(&self, stream: &Stream, radius: f64, pairs: &mut PairList) -> Result<()> {
        expect_radius(radius)?;
        let (_alone, runs) = (self.memory.header.exclusively(), self.capacity().div_ceil(POINTS as usize));
        let grid = self.view();
        pairs.fill(stream, &[&self.monitor], self.capacity(), |list| {
            in_either_form!(PLAIN = grid.is_plain(radius), {
                let pairing = Neighbors::<PLAIN> { grid, radius };
                Ok(stream.launch_blocks(runs, FindPairs { pairing, list })?)
            })
        })
    }

    /// [`pairs`](Self::pairs) in rising order, in half the time of sorting them afterwards. Capturable.
    pub fn sorted_pairs(&self, stream: &Stream, radius: f64, pairs: &mut PairList) -> Result<()> {
        let (own, _alone) = (Query::own(radius), self.memory.header.exclusively());
        let queries =
            Queries { rows: self.capacity() as u32, only_higher: true, ..self.resolve(stream, &own)? };
        expect_list_kernels(stream, &queries);
        let scanner = self.scratch.for_counts(stream, self.capacity())?;
        pairs.fill(stream, &[&self.monitor], self.capacity(), |list| {
            write_lists(stream, queries, self.memory.live(), &scanner, list, &ListOptions::new().sorted())
        })
    }

    /// A permutation of the rows that puts the points of a hash bucket together, and those that were left out
    /// last. A cell is in one bucket, but may share it. The order within a bucket may differ between runs.
    pub fn order(&self, stream: &Stream) -> Result<Buffer<u32>> {
        let order = Buffer::for_overwrite(stream, self.rows(stream)?)?;
        self.order_into(stream, &order).map(|()| order)
    }

    /// [`order`](Self::order) into a buffer with one item a row.
    pub fn order_into(&self, stream: &Stream, order: &Buffer<u32>) -> Result<()> {
        let own = Query::own(0.0);
        let queries = self.resolve(stream, &own)?;
        expect_len("order", order.len(), queries.rows as usize)?;
        let _alone = self.memory.header.exclusively();
        Ok(stream.launch(order.len().max(1), ListOrder { queries, order: order.slice_mut() })?)
    }
}

#[cfg(test)]
#[test]
fn a_count_in_parts_agrees_with_the_pairs() -> broadleaf_testkit::Outcome {
    use broadleaf_testkit::{Rng, cpu_stream, cube};

    let (stream, points) = (cpu_stream(), cube(&mut Rng::with_seed(5), 1001, 5.0));
    let (grid, mut pairs) =
        (HashGrid::new(&stream, &points, &crate::GridOptions::new(1.0))?, PairList::new(&stream)?);
    for radius in [0.3, 1.0, 1.4] {
        let mut expected = vec![0; points.len()];
        grid.pairs(&stream, radius, &mut pairs)?;
        pairs.to_vec(&stream)?.as_flattened().iter().for_each(|&point| expected[point as usize] += 1);
        assert_eq!(grid.counts(&stream, &Query::own(radius))?.to_vec(&stream)?, expected);
    }
    Ok(())
}
