//! Adds fragments to units, and gives each target of a lookup or a call its ways in.

use super::arrival::Arrival;
use super::engine::{Engine, VM_UNIT};
use super::fragment::Fragment;
use super::state::{State, Stop};
use super::targets::WaysIn;
use crate::shared::layout::fault;
use crate::x86_64::tables::Transfer;

impl Engine {
    /// Has `write` add a fragment to a unit, and returns its entry.
    fn add_fragment(
        &mut self,
        unit_number: u32,
        address: usize,
        state: State,
        write: impl FnOnce(&mut Fragment<'_>) -> Result<(), Stop>,
    ) -> Result<usize, Stop> {
        let mut unit = self.units.remove(&unit_number).ok_or(Stop::NotCode)?;
        let entry = Fragment::new(self, &mut unit, unit_number, address, state).and_then(|mut fragment| {
            write(&mut fragment)?;
            fragment.finish()
        });
        let could_move = unit_number != VM_UNIT && !unit.chunks.is_empty();
        if entry == Err(Stop::Aside(fault::NO_ROOM_FOR_CODE)) && could_move {
            self.areas.forget_unit(unit_number);
            unit.targets.iter().for_each(|target| self.targets.withdraw(target));
            return Err(Stop::Crowded);
        }
        self.units.insert(unit_number, unit);
        entry
    }

    /// Code in a unit that goes on from `address`.
    pub fn translate(
        &mut self,
        unit: u32,
        address: usize,
        state: State,
        arrival: Arrival,
    ) -> Result<usize, Stop> {
        self.add_fragment(unit, address, state, |fragment| fragment.fill(arrival))
    }

    /// Code that any transfer to `address` can go to, with all counted.
    pub fn target(&mut self, transfer: Transfer, address: usize) -> Result<usize, Stop> {
        match self.targets.find(transfer, address) {
            Some(known) => Ok(known.code),
            None => self.add_target(transfer, address, false),
        }
    }

    /// The same, and lookups will find it from now on.
    pub fn add_landing(&mut self, transfer: Transfer, address: usize) -> Result<usize, Stop> {
        match self.targets.find(transfer, address) {
            Some(known) if known.landing != 0 => Ok(known.code),
            _ => self.add_target(transfer, address, true),
        }
    }

    fn add_target(&mut self, transfer: Transfer, address: usize, with_landing: bool) -> Result<usize, Stop> {
        let original = self.gates.get(&address).copied().unwrap_or(address);
        let (unit, known) = (self.unit_at(original)?, self.targets.find(transfer, address));
        let entry = self.add_fragment(unit, original, State::default(), |fragment| {
            if with_landing {
                fragment.landing(address, transfer);
            }
            match known {
                Some(known) => _ = fragment.code().jump(known.code),
                None => {
                    fragment.fill(if transfer == Transfer::Call { Arrival::Call } else { Arrival::Jump })?
                }
            }
            Ok(())
        });
        if entry == Err(Stop::Crowded) {
            return self.add_target(transfer, address, with_landing);
        }
        let entry = entry?;
        let new = if with_landing { WaysIn::at_landing(entry) } else { WaysIn { code: entry, landing: 0 } };
        let translation = WaysIn { code: known.unwrap_or(new).code, ..new };
        let target = self.targets.publish(transfer, address, translation)?;
        self.units.entry(unit).and_modify(|unit| unit.targets.push(target));
        Ok(translation.code)
    }

    /// The code to call for a function of the VM's, while another unit is being added to.
    pub fn vm_function(&mut self, address: usize) -> Option<usize> {
        self.areas.find(address).filter(|area| area.unit == Some(VM_UNIT))?;
        self.target(Transfer::Call, address).ok()
    }
}
