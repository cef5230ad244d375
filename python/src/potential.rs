//! Contact and friction. They are one class here, since most of what is asked of them is the same.

use std::collections::BTreeMap;

use broadleaf::device::ScalarType::{F64, I32};
use broadleaf::potential::{self, ContactOptions, Eigenvalues};
use broadleaf::{Contact, Friction};
use pyo3::prelude::*;

use crate::collision::{MeshOptions, Motion, filtered_work, last_step, named_step};
use crate::error::{Result, detached, invalid};
use crate::pairs::room;
use crate::records::{Named, named, record};
use crate::shared::Shared;
use crate::stream::Stream;
use crate::view::{View, optional};

record! {
    BarrierOptions {
        dhat: f64,
        stiffness: f64,
        dmin: f64,
        area_weighted: bool,
        convergent: bool,
        physical: bool,
    }
}

enum Owner {
    Contact(Box<Contact>),
    Friction(Box<Friction>),
}

impl Owner {
    fn terms(&mut self) -> &mut potential::Potential {
        match self {
            Self::Contact(contact) => contact,
            Self::Friction(friction) => friction,
        }
    }

    fn contact(&mut self) -> Result<&mut Contact> {
        let Self::Contact(contact) = self else { return Err(invalid("this is not a contact")) };
        Ok(contact)
    }

    fn friction(&mut self) -> Result<&mut Friction> {
        let Self::Friction(friction) = self else { return Err(invalid("this is not friction")) };
        Ok(friction)
    }
}

fn eigenvalues(clamps: bool) -> Eigenvalues {
    if clamps { Eigenvalues::Clamped } else { Eigenvalues::Exact }
}

#[pyclass(frozen, module = "broadleaf._core")]
pub struct Potential(Shared<Owner>);

impl Potential {
    fn with<T: Send>(&self, body: impl FnOnce(&mut Owner) -> Result<T> + Send) -> Result<T> {
        filtered_work(|| body(&mut *self.0.lock()?))
    }
}

#[pymethods]
impl Potential {
    #[staticmethod]
    fn contact(stream: &Stream, rest: &Motion, mesh: &MeshOptions, given: &BarrierOptions) -> Result<Self> {
        let options = ContactOptions::new(given.dhat, given.stiffness)
            .dmin(given.dmin)
            .area_weighted(given.area_weighted)
            .convergent(given.convergent)
            .physical(given.physical);
        let contact = filtered_work(|| Ok(Contact::new(stream, mesh.build(stream, rest)?, &options)?))?;
        Ok(Self(Shared::new(Owner::Contact(contact.into()))))
    }

    fn friction(&self, stream: &Stream, coefficients: &View, eps_v: f64) -> Result<Self> {
        let friction =
            self.with(|own| Ok(Friction::new(stream, own.contact()?, &coefficients.to_vec()?, eps_v)?))?;
        Ok(Self(Shared::new(Owner::Friction(friction.into()))))
    }

    /// Friction is always locked before its contact.
    fn lag(&self, stream: &Stream, contact: &Self) -> Result<()> {
        self.with(|own| Ok(own.friction()?.lag(stream, contact.0.lock()?.contact()?)?))
    }

    fn update(&self, stream: &Stream, points: &View, mask: Option<&View>, is_swept: bool) -> Result<()> {
        self.with(|own| {
            let points = points.input(stream)?;
            Ok(match own {
                Owner::Friction(friction) => friction.update(stream, points),
                Owner::Contact(contact) if is_swept => contact.update_swept(stream, points),
                Owner::Contact(contact) => contact.update_masked(stream, points, optional(mask, stream)?),
            }?)
        })
    }

    fn sweep(&self, stream: &Stream, motion: &Motion) -> Result<()> {
        self.with(|own| Ok(own.contact()?.sweep(stream, motion.on(stream)?)?))
    }

    fn max_step<'py>(
        &self,
        py: Python<'py>,
        stream: &Stream,
        motion: &Motion,
        wait: bool,
    ) -> Result<Option<Named<'py>>> {
        let step = self.with(|own| {
            let contact = own.contact()?;
            contact.submit_max_step(stream, motion.on(stream)?)?;
            (wait && !stream.is_capturing()?).then(|| last_step(contact.mesh(), stream)).transpose()
        })?;
        step.map(|step| named_step(py, step)).transpose()
    }

    /// What it keeps on the device for the kernels that follow.
    fn numbers(&self) -> Result<BTreeMap<&str, View>> {
        self.with(|own| {
            let contact = own.contact()?;
            Ok(BTreeMap::from([
                ("step_size", View::of(&contact.mesh().step_size(), F64)?),
                ("step_sizes", View::of(&contact.mesh().step_sizes(), F64)?),
                ("stiffness", View::of(&contact.stiffness(), F64)?),
            ]))
        })
    }

    /// Waits for the energy, or the least distance.
    fn number(&self, stream: &Stream, is_distance: bool) -> Result<f64> {
        self.with(|own| {
            Ok(if is_distance { own.contact()?.min_distance(stream) } else { own.terms().energy(stream) }?)
        })
    }

    fn group_energies(&self, stream: &Stream) -> Result<View> {
        self.with(|own| View::of(&own.terms().group_energies(stream)?, F64))
    }

    fn write(&self, stream: &Stream, what: &str, clamps: bool, out: &View) -> Result<()> {
        self.with(|own| {
            let out = &out.buffer()?;
            Ok(match what {
                "energy" => own.terms().energy_into(stream, out),
                "group_energies" => own.terms().group_energies_into(stream, out),
                "min_distance" => own.contact()?.min_distance_into(stream, out),
                "gradient" => own.terms().gradient_into(stream, out),
                _ => own.terms().hessian_diagonal_into(stream, eigenvalues(clamps), out),
            }?)
        })
    }

    fn hessian(&self, stream: &Stream, clamps: bool, out: &Hessian) -> Result<()> {
        self.with(|own| Ok(own.terms().hessian_into(stream, eigenvalues(clamps), &mut *out.0.lock()?)?))
    }

    fn hessian_product(&self, stream: &Stream, clamps: bool, vector: &View, out: &View) -> Result<()> {
        self.with(|own| {
            Ok(own.terms().hessian_product_into(
                stream,
                eigenvalues(clamps),
                vector.input(stream)?,
                &out.buffer()?,
            )?)
        })
    }

    fn set_stiffness(&self, stream: &Stream, stiffness: f64) -> Result<()> {
        self.with(|own| Ok(own.contact()?.set_stiffness(stream, stiffness)?))
    }

    fn balance_stiffness(&self, stream: &Stream, gradient: &View, mean_mass: f64) -> Result<()> {
        self.with(|own| Ok(own.contact()?.balance_stiffness(stream, gradient.input(stream)?, mean_mass)?))
    }

    fn adapt_stiffness(&self, stream: &Stream) -> Result<()> {
        self.with(|own| Ok(own.contact()?.adapt_stiffness(stream)?))
    }

    fn collisions<'py>(&self, py: Python<'py>, stream: &Stream, pair_type: &str) -> Result<Named<'py>> {
        let (pairs, weights) = self.with(|own| {
            let all = own.terms().collisions(stream)?.into_iter();
            Ok(all
                .filter(|found| found.pair_type.name() == pair_type)
                .map(|found| (found.pair, found.weight))
                .unzip())
        })?;
        Ok(
            named!(py, ; pairs = View::of_vec::<[u32; 2]>(pairs, I32)?, weights = View::of_vec::<f64>(weights, F64)?),
        )
    }

    fn reserve(&self, stream: &Stream, collisions: usize, candidates: usize) -> Result<()> {
        self.with(|own| Ok(own.contact()?.reserve(stream, collisions, candidates)?))
    }

    fn status<'py>(&self, py: Python<'py>, stream: &Stream) -> Result<Named<'py>> {
        let status = self.with(|own| {
            Ok(match own {
                Owner::Contact(contact) => contact.status(stream),
                Owner::Friction(friction) => friction.status(stream),
            }?)
        })?;
        Ok(
            named!(py, status.{collisions, peak_collisions, peak_candidates, skipped}; flags = status.flags.bits(), sticky = status.sticky.bits()),
        )
    }

    fn reset_status(&self, stream: &Stream) -> Result<()> {
        self.with(|own| Ok(own.terms().reset_status(stream)?))
    }
}

room!(Hessian(potential::Hessian) {
    #[new]
    fn new(stream: &Stream, of: &Potential) -> Result<Self> {
        of.with(|own| Ok(Self(Shared::new(potential::Hessian::new(stream, own.terms())?))))
    }

    /// With a stream it waits, and leaves out the spare room.
    fn arrays(&self, stream: Option<&Stream>) -> Result<BTreeMap<&str, View>> {
        detached(|| {
            let hessian = self.0.lock()?;
            let count = stream.map_or(Ok(hessian.capacity()), |stream| hessian.stored(stream))?;
            let side = hessian.dimension();
            let blocks = hessian.blocks().range(0..count * side * side)?.cast()?;
            Ok(BTreeMap::from([
                ("blocks", View::shaped(blocks, F64, vec![count, side, side])),
                ("columns", View::of(&hessian.columns().range(0..count)?, I32)?),
                ("offsets", View::of(hessian.offsets(), I32)?),
            ]))
        })
    }
});
