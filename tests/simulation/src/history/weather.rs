//! The faults of one history. Each history has its own mix, since some bugs hide where every fault is on.

use strandline_data::{Fault, FaultKind};

use super::setup::DEADLINE_MARGIN;
use crate::dice::Dice;
use crate::twins::{Micros, SECOND};
use crate::world::{Call, Fate, Mishap, Port};

/// Chances in a thousand, for each call or message.
#[derive(Debug, Default)]
pub struct Weather {
    throttles: i64,
    outages: i64,
    lost_replies: i64,
    deaths: i64,
    freezes: i64,
    slow_calls: i64,
    permanent_faults: i64,
    quota_faults: i64,
    lost_messages: i64,
    repeats: i64,
    late_messages: i64,
    short_deadlines: i64,
    /// A port that refuses its next calls.
    outage: Option<(Port, i64)>,
}

impl Weather {
    pub fn draw(dice: &mut Dice, has_quota: bool) -> Self {
        let mut some = |most: i64| if dice.percent(55) { dice.within(1..most + 1) } else { 0 };
        Self {
            throttles: some(20),
            outages: some(3),
            lost_replies: some(30),
            deaths: some(20),
            freezes: some(20),
            slow_calls: some(100),
            permanent_faults: some(8),
            quota_faults: if has_quota { some(30) } else { 0 },
            lost_messages: some(50),
            repeats: some(200),
            late_messages: some(200),
            short_deadlines: some(900),
            outage: None,
        }
    }

    pub fn fate(&mut self, call: &Call<'_>, dice: &mut Dice) -> Fate {
        let mut latency = || {
            let most = if strikes(dice, self.slow_calls) { SECOND / 2 } else { SECOND / 200 };
            dice.within(1..most)
        };
        Fate { before: latency(), after: latency(), mishap: self.mishap(call, dice) }
    }

    fn mishap(&mut self, call: &Call<'_>, dice: &mut Dice) -> Option<Mishap> {
        let refusal =
            |kind, cause| Mishap::Refused(Fault::new(kind, format!("injected: {cause}"), "try again"));
        if strikes(dice, self.outages) {
            self.outage = Some((call.port, dice.within(2..10)));
        }
        if let Some((_, left)) = self.outage.as_mut().filter(|(port, left)| *port == call.port && *left > 0) {
            *left -= 1;
            return Some(refusal(FaultKind::Transient, "an outage"));
        }
        // Writes to the target are few, and they are where a fault matters most.
        let weight = if matches!(call.name, "claim" | "apply" | "publish" | "release") { 5 } else { 1 };
        Some(if strikes(dice, self.throttles) {
            refusal(FaultKind::Transient, "throttled, or in conflict with another transaction")
        } else if strikes(dice, self.lost_replies * weight) {
            let is_conditional = call.port == Port::State && call.name == "put";
            if is_conditional && dice.percent(50) { Mishap::Resent } else { Mishap::LosesReply }
        } else if strikes(dice, self.deaths * weight) {
            dice.pick(&[Mishap::DiesBefore, Mishap::DiesAfter])
        } else if strikes(dice, self.freezes * weight) {
            Mishap::Freezes(dice.within(1..250).unsigned_abs())
        } else if matches!(call.name, "page" | "apply") && strikes(dice, self.permanent_faults * weight) {
            refusal(FaultKind::Permanent, "a right was revoked")
        } else if call.port == Port::Source && strikes(dice, self.quota_faults) {
            refusal(FaultKind::Quota, "the quota is spent")
        } else {
            return None;
        })
    }

    pub fn deliveries(&self, dice: &mut Dice) -> Vec<Micros> {
        let copies =
            if strikes(dice, self.lost_messages) { 0 } else { 1 + usize::from(strikes(dice, self.repeats)) };
        let delay = |_| {
            let most = if strikes(dice, self.late_messages) {
                dice.pick(&[1, 3, 200]) * SECOND
            } else {
                SECOND / 30
            };
            dice.within(0..most)
        };
        (0..copies).map(delay).collect()
    }

    pub fn time_limit(&self, dice: &mut Dice) -> Option<Micros> {
        if strikes(dice, self.short_deadlines) {
            return Some(DEADLINE_MARGIN + dice.within(0..SECOND / 20));
        }
        dice.percent(70).then_some(15 * SECOND)
    }
}

fn strikes(dice: &mut Dice, per_thousand: i64) -> bool {
    per_thousand > 0 && dice.within(0..1000) < per_thousand
}
