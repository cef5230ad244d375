//! Slow answers in big integers, by other methods than the library's: normal equations for distances,
//! and a distance of zero for intersections.

use std::array::from_fn;

use broadleaf_geometry::{Point, Primitives};
use num_bigint::{BigInt, Sign};

type Exact = [BigInt; 3];

/// A squared distance as a numerator and a positive denominator.
struct Ratio(BigInt, BigInt);

impl Ratio {
    fn least(ratios: impl IntoIterator<Item = Self>) -> Self {
        ratios.into_iter().min_by(|a, b| (&a.0 * &b.1).cmp(&(&b.0 * &a.1))).unwrap()
    }

    fn is_zero(&self) -> bool {
        self.0.sign() == Sign::NoSign
    }
}

pub fn distance(kind: Primitives, points: [Point; 4]) -> f64 {
    let ([a, b, c, d], unit) = to_integers(points);
    let Ratio(numerator, denominator) = match kind {
        Primitives::PointPoint => Ratio(dot(&sub(&a, &d), &sub(&a, &d)), 1.into()),
        Primitives::EdgePoint => edge_point(&a, &b, &d),
        Primitives::EdgeEdge => edge_edge(&a, &b, &c, &d),
        Primitives::TrianglePoint => triangle_point(&a, &b, &c, &d),
    };
    if numerator.sign() == Sign::NoSign {
        return 0.0;
    }
    let root = ((numerator << 256u32) / denominator).sqrt();
    let dropped = root.bits().saturating_sub(64);
    u64::try_from(root >> dropped).unwrap() as f64 * 2f64.powi(unit + dropped as i32 - 128)
}

pub fn segments_meet(points: [Point; 4]) -> bool {
    let ([a, b, c, d], _) = to_integers(points);
    edge_edge(&a, &b, &c, &d).is_zero()
}

pub fn segment_meets_triangle(points: [Point; 5]) -> bool {
    let ([p, q, a, b, c], _) = to_integers(points);
    let normal = cross(&sub(&b, &a), &sub(&c, &a));
    let (above, below) = (dot(&sub(&p, &a), &normal), dot(&sub(&a, &q), &normal));
    if (&above * &below).sign() == Sign::Plus {
        // Everything is scaled by the denominator of the point where the segment crosses the plane.
        let crossing = add(&scale(&p, &below), &scale(&q, &above));
        let [a, b, c] = [a, b, c].map(|corner| scale(&corner, &(&above + &below)));
        return triangle_point(&a, &b, &c, &crossing).is_zero();
    }
    [&p, &q].iter().any(|end| triangle_point(&a, &b, &c, end).is_zero())
        || [(&a, &b), (&b, &c), (&c, &a)].iter().any(|(from, to)| edge_edge(&p, &q, from, to).is_zero())
}

/// The points as multiples of one power of two, and its exponent.
fn to_integers<const N: usize>(points: [Point; N]) -> ([Exact; N], i32) {
    let exponent = |x: f64| ((x.to_bits() >> 52) as i32 & 0x7ff).max(1) - 1075;
    let unit = points.as_flattened().iter().filter(|x| **x != 0.0).map(|x| exponent(*x)).min().unwrap_or(0);
    let integer = |x: f64| {
        let significand = (x.to_bits() & ((1 << 52) - 1) | u64::from(x.is_normal()) << 52) as i64;
        BigInt::from(if x < 0.0 { -significand } else { significand }) << (exponent(x) - unit).max(0)
    };
    (points.map(|point| point.map(integer)), unit)
}

fn edge_point(a: &Exact, b: &Exact, p: &Exact) -> Ratio {
    let (edge, from_a, from_b) = (sub(b, a), sub(p, a), sub(p, b));
    if dot(&from_a, &edge).sign() != Sign::Plus {
        Ratio(dot(&from_a, &from_a), 1.into())
    } else if dot(&from_b, &edge).sign() != Sign::Minus {
        Ratio(dot(&from_b, &from_b), 1.into())
    } else {
        let area = cross(&edge, &from_a);
        Ratio(dot(&area, &area), dot(&edge, &edge))
    }
}

fn edge_edge(a: &Exact, b: &Exact, c: &Exact, d: &Exact) -> Ratio {
    let inside = to_plane(&sub(b, a), &sub(c, d), &sub(c, a), |s, t| s.max(t));
    let ends = [edge_point(a, b, c), edge_point(a, b, d), edge_point(c, d, a), edge_point(c, d, b)];
    Ratio::least(ends.into_iter().chain(inside))
}

fn triangle_point(a: &Exact, b: &Exact, c: &Exact, p: &Exact) -> Ratio {
    let inside = to_plane(&sub(b, a), &sub(c, a), &sub(p, a), |s, t| s + t);
    Ratio::least([edge_point(a, b, p), edge_point(b, c, p), edge_point(c, a, p)].into_iter().chain(inside))
}

/// From `target` to its projection `s u + t v`, if s and t are not negative and `extent` is at most 1.
fn to_plane(u: &Exact, v: &Exact, target: &Exact, extent: fn(BigInt, BigInt) -> BigInt) -> Option<Ratio> {
    let (uu, uv, vv, ut, vt) = (dot(u, u), dot(u, v), dot(v, v), dot(u, target), dot(v, target));
    let gram = &uu * &vv - &uv * &uv;
    let (s, t) = (&ut * &vv - &vt * &uv, &vt * &uu - &ut * &uv);
    let volume = dot(&cross(u, v), target);
    let is_inside = s.sign() != Sign::Minus && t.sign() != Sign::Minus && extent(s, t) <= gram;
    (gram.sign() == Sign::Plus && is_inside).then(|| Ratio(&volume * &volume, gram))
}

fn add(a: &Exact, b: &Exact) -> Exact {
    from_fn(|axis| &a[axis] + &b[axis])
}

fn sub(a: &Exact, b: &Exact) -> Exact {
    from_fn(|axis| &a[axis] - &b[axis])
}

fn scale(a: &Exact, factor: &BigInt) -> Exact {
    from_fn(|axis| &a[axis] * factor)
}

fn dot(a: &Exact, b: &Exact) -> BigInt {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn cross(a: &Exact, b: &Exact) -> Exact {
    from_fn(|axis| &a[(axis + 1) % 3] * &b[(axis + 2) % 3] - &a[(axis + 2) % 3] * &b[(axis + 1) % 3])
}
