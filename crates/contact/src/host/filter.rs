//! Filters, and turning one into what the device runs.

use std::collections::HashMap;
use std::fmt;
use std::ops::{BitAnd, BitOr, Not};
use std::sync::Arc;

use broadleaf_algorithms::require;
use broadleaf_device::{Buffer, Slice, Stream};

use super::topology::Topology;
use crate::mesh::{Atom, FilterView};
use crate::{Error, Result};

const MOST_TESTS: usize = 16;

type Predicate = Arc<dyn Fn(u32, u32) -> bool + Send + Sync>;

/// Says whether two vertices can collide. A pair of primitives stays if any vertex of one passes with any
/// of the other. Combine up to 16 with `&`, `|` and `!`.
#[derive(Clone)]
pub struct Filter(Arc<Term>);

enum Term {
    Patches(Vec<u32>),
    Components,
    Moving(Vec<u32>),
    /// Sorted pairs, the lower vertex first, and the highest vertex that was named.
    Listed(Vec<[u32; 2]>, Option<u32>),
    Custom(Predicate),
    Not(Filter),
    And(Filter, Filter),
    Or(Filter, Filter),
}

impl Filter {
    fn of(term: Term) -> Self {
        Self(Arc::new(term))
    }

    /// Vertices pass if their labels, one a vertex, differ.
    pub fn different_patches(labels: &[i32]) -> Self {
        Self::of(Term::Patches(bytemuck::cast_slice(labels).to_vec()))
    }

    /// Vertices pass if no path of edges and faces joins them.
    pub fn different_components() -> Self {
        Self::of(Term::Components)
    }

    /// Vertices pass unless both are static. There is one flag a vertex.
    pub fn not_both_static(is_static: &[bool]) -> Self {
        Self::of(Term::Moving(is_static.iter().map(|&is_static| u32::from(!is_static)).collect()))
    }

    /// Listed pairs, in either order, pass or not as they say, the last entry deciding; others as `default`.
    pub fn overrides(entries: impl IntoIterator<Item = ([u32; 2], bool)>, default: bool) -> Self {
        let table: HashMap<_, _> =
            entries.into_iter().map(|([a, b], passes)| ([a.min(b), a.max(b)], passes)).collect();
        let highest = table.keys().map(|pair| pair[1]).max();
        let mut unusual: Vec<_> =
            table.into_iter().filter(|entry| entry.1 != default).map(|entry| entry.0).collect();
        unusual.sort_unstable();
        let listed = Self::of(Term::Listed(unusual, highest));
        if default { !listed } else { listed }
    }

    /// Any symmetric function. It runs on the calling thread, on pairs that are stored and copied to the
    /// host, so a search with it is slower and not capturable.
    pub fn custom(passes: impl Fn(u32, u32) -> bool + Send + Sync + 'static) -> Self {
        Self::of(Term::Custom(Arc::new(passes)))
    }

    /// The terms that are not combinations, from left to right.
    fn tests(&self) -> Vec<&Term> {
        match &*self.0 {
            Term::Not(inner) => inner.tests(),
            Term::And(left, right) | Term::Or(left, right) => [left.tests(), right.tests()].concat(),
            test => vec![test],
        }
    }

    /// Takes one result a test from the low bits of `results`.
    fn holds(&self, results: &mut usize) -> bool {
        match &*self.0 {
            Term::Not(inner) => !inner.holds(results),
            Term::And(left, right) => left.holds(results) & right.holds(results),
            Term::Or(left, right) => left.holds(results) | right.holds(results),
            _ => std::mem::replace(results, *results >> 1) & 1 != 0,
        }
    }

    /// A class for some vertices, such that two of one class never pass. Whole subtrees are then skipped.
    pub(super) fn classes(&self, topology: &Topology) -> Vec<Option<u32>> {
        let vertices = topology.ranges[0].len();
        let mut known = HashMap::new();
        let mut number = |key: (Option<u32>, Option<u32>)| {
            let next = known.len() as u32;
            *known.entry(key).or_insert(next)
        };
        let both =
            |left: &Self, right: &Self| left.classes(topology).into_iter().zip(right.classes(topology));
        match &*self.0 {
            Term::Patches(labels) => labels.iter().copied().map(Some).collect(),
            Term::Components => topology.components().into_iter().map(Some).collect(),
            Term::Moving(moves) => moves.iter().map(|&moves| (moves == 0).then_some(0)).collect(),
            Term::Listed(pairs, _) => {
                let mut classes = vec![Some(0); vertices];
                pairs.as_flattened().iter().for_each(|&vertex| classes[vertex as usize] = None);
                classes
            }
            Term::And(left, right) => both(left, right)
                .map(|(a, b)| a.or(b).map(|_| number((a, b.filter(|_| a.is_none())))))
                .collect(),
            Term::Or(left, right) => {
                both(left, right).map(|(a, b)| a.and(b).map(|_| number((a, b)))).collect()
            }
            Term::Custom(_) | Term::Not(_) => vec![None; vertices],
        }
    }
}

impl BitAnd for Filter {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self::of(Term::And(self, other))
    }
}

impl BitOr for Filter {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self::of(Term::Or(self, other))
    }
}

impl Not for Filter {
    type Output = Self;

    fn not(self) -> Self {
        Self::of(Term::Not(self))
    }
}

impl fmt::Debug for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Filter({} tests)", self.tests().len())
    }
}

enum Test {
    OnDevice(Atom),
    OnHost(Predicate),
}

pub(crate) struct CompiledFilter {
    filter: Filter,
    tests: Vec<Test>,
    data: Vec<u32>,
    on_device: (Buffer<Atom>, Buffer<u32>, Buffer<u8>),
}

impl CompiledFilter {
    pub fn new(stream: &Stream, filter: &Filter, topology: &Topology) -> Result<Self> {
        let (terms, vertices) = (filter.tests(), topology.ranges[0].len());
        require!(terms.len() <= MOST_TESTS, "a filter can combine {MOST_TESTS} tests, not {}", terms.len());
        let (mut tests, mut data) = (Vec::new(), Vec::new());
        for term in terms {
            let (kind, words) = match term {
                Term::Patches(labels) => (Atom::DIFFER, labels.clone()),
                Term::Moving(moves) => (Atom::EITHER, moves.clone()),
                Term::Listed(_, Some(highest)) if *highest as usize >= vertices => {
                    return Err(Error::Invalid(format!(
                        "a filter overrides vertex {highest}, and there are {vertices} vertices"
                    )));
                }
                Term::Listed(pairs, _) => (Atom::LISTED, pairs.as_flattened().to_vec()),
                Term::Custom(passes) => {
                    tests.push(Test::OnHost(passes.clone()));
                    continue;
                }
                _ => (Atom::DIFFER, topology.components()),
            };
            require!(
                kind == Atom::LISTED || words.len() == vertices,
                "a filter has {} entries, and there are {vertices} vertices",
                words.len()
            );
            require!(
                data.len() + words.len() <= u32::MAX as usize,
                "a filter's tables can have 2^32 entries in all"
            );
            tests.push(Test::OnDevice(Atom { kind, start: data.len() as u32, len: words.len() as u32 }));
            data.extend(words);
        }

        // The device keeps a pair if some results of the host's tests would.
        let on_device: Vec<_> = (0..)
            .zip(&tests)
            .filter_map(|(bit, test)| if let Test::OnDevice(atom) = test { Some((bit, *atom)) } else { None })
            .collect();
        let mut truth = vec![0; 1 << on_device.len()];
        for results in 0..1usize << tests.len() {
            let entry =
                on_device.iter().rfold(0, |entry, (bit, _): &(usize, _)| entry << 1 | results >> bit & 1);
            truth[entry] |= u8::from(filter.holds(&mut results.clone()));
        }
        let atoms: Vec<_> = on_device.into_iter().map(|(_, atom)| atom).collect();

        let on_device = (
            Buffer::from_slice(stream, &atoms)?,
            Buffer::from_slice(stream, &data)?,
            Buffer::from_slice(stream, &truth)?,
        );
        Ok(Self { filter: filter.clone(), tests, data, on_device })
    }

    pub fn view(filter: Option<&Self>) -> FilterView<'_> {
        match filter.map(|filter| &filter.on_device) {
            Some((atoms, data, truth)) => {
                FilterView { atoms: atoms.slice(), data: data.slice(), truth: truth.slice() }
            }
            None => FilterView { atoms: Slice::empty(), data: Slice::empty(), truth: Slice::empty() },
        }
    }

    pub fn needs_host(&self) -> bool {
        self.tests.iter().any(|test| matches!(test, Test::OnHost(_)))
    }

    pub fn passes_on_host(&self, first: &[u32], second: &[u32]) -> bool {
        let passes = |a: u32, b: u32| {
            let holds = |test: &Test| match test {
                Test::OnDevice(atom) => atom.holds(&self.data[..].into(), a, b),
                Test::OnHost(passes) => passes(a, b),
            };
            self.filter.holds(
                &mut self.tests.iter().rfold(0, |results, test| results << 1 | usize::from(holds(test))),
            )
        };
        first.iter().any(|&a| second.iter().any(|&b| passes(a, b)))
    }
}
