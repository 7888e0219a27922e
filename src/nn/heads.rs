//! What the network says about a thread, and what it learns from.

use serde::{Deserialize, Serialize};

use crate::text::input::Input;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Head {
    Fix,
    Cause,
    Status,
    /// In training: the words of the labeller's note.
    Note,
    /// In training: what each post does.
    Acts,
}

impl Head {
    /// In the order of the layout.
    pub(crate) const ALL: [Self; 5] = [Self::Fix, Self::Cause, Self::Status, Self::Note, Self::Acts];

    /// Otherwise it reads a thread's summary.
    pub(crate) fn reads_posts(self) -> bool {
        matches!(self, Self::Fix | Self::Acts)
    }

    /// Whether it has one output, whose softmax runs over a thread's posts. Otherwise each row has its own softmax.
    pub(crate) fn picks_a_post(self) -> bool {
        self == Self::Fix
    }
}

/// One of something for each head.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Heads<T> {
    pub(crate) fix: T,
    pub(crate) cause: T,
    pub(crate) status: T,
    pub(crate) note: T,
    pub(crate) acts: T,
}

impl<T> Heads<T> {
    pub(crate) fn from_fn(make: impl FnMut(Head) -> T) -> Self {
        let [fix, cause, status, note, acts] = Head::ALL.map(make);
        Self { fix, cause, status, note, acts }
    }
}

impl<T> std::ops::Index<Head> for Heads<T> {
    type Output = T;

    fn index(&self, head: Head) -> &T {
        match head {
            Head::Fix => &self.fix,
            Head::Cause => &self.cause,
            Head::Status => &self.status,
            Head::Note => &self.note,
            Head::Acts => &self.acts,
        }
    }
}

/// One of something for each task: the heads that a model keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tasks<T> {
    pub(crate) cause: T,
    pub(crate) status: T,
    pub(crate) fix: T,
}

pub(crate) const TASK_NAMES: Tasks<&str> = Tasks { cause: "cause", status: "status", fix: "fix" };

impl<T> Tasks<T> {
    pub(crate) fn as_ref(&self) -> Tasks<&T> {
        Tasks { cause: &self.cause, status: &self.status, fix: &self.fix }
    }

    pub(crate) fn as_mut(&mut self) -> Tasks<&mut T> {
        Tasks { cause: &mut self.cause, status: &mut self.status, fix: &mut self.fix }
    }

    pub(crate) fn map<U>(self, mut change: impl FnMut(T) -> U) -> Tasks<U> {
        Tasks { cause: change(self.cause), status: change(self.status), fix: change(self.fix) }
    }

    pub(crate) fn try_map<U, E>(self, mut change: impl FnMut(T) -> Result<U, E>) -> Result<Tasks<U>, E> {
        Ok(Tasks { cause: change(self.cause)?, status: change(self.status)?, fix: change(self.fix)? })
    }

    pub(crate) fn zip<U>(self, other: Tasks<U>) -> Tasks<(T, U)> {
        Tasks { cause: (self.cause, other.cause), status: (self.status, other.status), fix: (self.fix, other.fix) }
    }
}

impl<T> IntoIterator for Tasks<T> {
    type Item = T;
    type IntoIter = std::array::IntoIter<T, 3>;

    fn into_iter(self) -> Self::IntoIter {
        [self.cause, self.status, self.fix].into_iter()
    }
}

/// What the network makes of a thread.
#[derive(Clone)]
pub(crate) struct Output {
    /// For the fix, one for each post that was read. Empty for a task without a head.
    pub(crate) logits: Tasks<Vec<f32>>,
    /// The encoder's vector of the title and the question. It does not depend on the replies.
    pub(crate) question: Vec<f32>,
    /// The last post's vector, in the context of its thread.
    pub(crate) last_post: Vec<f32>,
}

/// A thread to learn from.
#[derive(Clone)]
pub(crate) struct Example {
    pub(crate) input: Input,
    /// Shaped as the logits. The targets of one softmax need not sum to 1: their sum is their weight in the loss, so
    /// class weights, smoothing and missing labels (all zeros) need no code of their own on the device.
    pub(crate) targets: Heads<Vec<f32>>,
}
