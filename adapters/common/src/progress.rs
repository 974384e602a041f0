//! What is known, without asking the driver, of how far a queue has come.

/// A command's place in its queue, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(u64);

/// Keep it under the lock that orders the queue's submissions.
#[derive(Default)]
pub struct Progress {
    submitted: u64,
    /// Every command up to this one has ended.
    finished: u64,
    /// How many later ones have ended too.
    finished_later: u64,
}

impl Progress {
    pub fn submit(&mut self) -> Ticket {
        self.submitted += 1;
        self.latest()
    }

    pub fn latest(&self) -> Ticket {
        Ticket(self.submitted)
    }

    /// Notes that this command and all before it have ended.
    pub fn reached(&mut self, Ticket(ticket): Ticket) {
        if ticket > self.finished {
            // The later ones are not told apart, so those beyond `ticket` are forgotten.
            (self.finished, self.finished_later) = (ticket, 0);
        }
    }

    /// Notes that this command alone has ended. Call it once for each.
    pub fn ended(&mut self, Ticket(ticket): Ticket) {
        self.finished_later += u64::from(ticket > self.finished);
    }

    /// `false` means only that it is not known.
    pub fn is_idle(&self) -> bool {
        self.finished + self.finished_later == self.submitted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_queue_is_idle_only_when_every_command_is_accounted_for() {
        let mut progress = Progress::default();
        let [first, second, third] = [(); 3].map(|()| progress.submit());
        progress.ended(first);
        progress.reached(second);
        progress.ended(second);
        assert!(!progress.is_idle());
        progress.ended(third);
        assert!(progress.is_idle());
        progress.submit();
        assert!(!progress.is_idle());
    }
}
