//! The network's parameters: their names, shapes and order.

use super::config::{Architecture, LabelSets, StackShape};
use super::matrix::Matrix;
use crate::text::input::{ROLES, TRAIT_ROWS};

/// A parameter's place in [`Layout::slots`], and in every list of weights, gradients or moments.
pub(crate) type Id = usize;

#[derive(Clone)]
pub(crate) struct Slot {
    pub(crate) name: String,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) kind: Kind,
    /// Whether it belongs to the post encoder, which is pretrained and learns more slowly than the rest.
    pub(crate) in_encoder: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// Only the rows that a batch uses are updated.
    Words,
    Table,
    Weight,
    HeadWeight,
    Bias,
    Gain,
}

/// A weight or gain, with its bias.
#[derive(Clone, Copy)]
pub(crate) struct Pair {
    pub(crate) weight: Id,
    pub(crate) bias: Id,
}

#[derive(Clone)]
pub(crate) struct Layer {
    pub(crate) qkv: Pair,
    pub(crate) mix: Pair,
    pub(crate) attention_norm: Pair,
    pub(crate) up: Pair,
    pub(crate) down: Pair,
    pub(crate) output_norm: Pair,
}

/// A layer norm and the transformer layers after it.
#[derive(Clone)]
pub(crate) struct Stack {
    pub(crate) norm: Pair,
    pub(crate) layers: Vec<Layer>,
    pub(crate) shape: StackShape,
}

#[derive(Clone)]
pub(crate) struct Layout {
    pub(crate) slots: Vec<Slot>,
    pub(crate) width: usize,
    pub(crate) epsilon: f32,
    pub(crate) words: Id,
    pub(crate) positions: Id,
    pub(crate) roles: Id,
    pub(crate) encoder: Stack,
    pub(crate) traits: Id,
    pub(crate) reader: Stack,
    /// Cause, status, and in training the words of the labeller's note. Each reads the question's vector beside the
    /// mean of all posts'.
    pub(crate) heads: [Option<Pair>; 3],
    /// Scores each post. It has a bias for the sake of one code path, which a softmax over posts cannot see.
    pub(crate) fix: Option<Pair>,
    /// In training, says what each post does.
    pub(crate) acts: Option<Pair>,
}

/// The sizes of the heads that exist only in training.
#[derive(Clone, Copy, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct TrainingHeads {
    pub(crate) note_words: usize,
    pub(crate) acts: usize,
}

struct Builder {
    slots: Vec<Slot>,
    width: usize,
}

impl Builder {
    fn add(&mut self, name: &str, rows: usize, columns: usize, kind: Kind) -> Id {
        self.slots.push(Slot { name: name.into(), rows, columns, kind, in_encoder: name.starts_with("encoder") });
        self.slots.len() - 1
    }

    fn linear(&mut self, name: &str, outputs: usize, inputs: usize, kind: Kind) -> Pair {
        let weight = self.add(&format!("{name}.weight"), outputs, inputs, kind);
        Pair { weight, bias: self.add(&format!("{name}.bias"), 1, outputs, Kind::Bias) }
    }

    fn norm(&mut self, name: &str) -> Pair {
        let weight = self.add(&format!("{name}.weight"), 1, self.width, Kind::Gain);
        Pair { weight, bias: self.add(&format!("{name}.bias"), 1, self.width, Kind::Bias) }
    }

    fn stack(&mut self, name: &str, shape: StackShape) -> Stack {
        let (width, inner) = (self.width, shape.inner_width);
        let norm = self.norm(&format!("{name}.norm"));
        let layer = |index| Layer {
            qkv: self.linear(&format!("{name}.{index}.qkv"), 3 * width, width, Kind::Weight),
            mix: self.linear(&format!("{name}.{index}.mix"), width, width, Kind::Weight),
            attention_norm: self.norm(&format!("{name}.{index}.attention_norm")),
            up: self.linear(&format!("{name}.{index}.up"), inner, width, Kind::Weight),
            down: self.linear(&format!("{name}.{index}.down"), width, inner, Kind::Weight),
            output_norm: self.norm(&format!("{name}.{index}.output_norm")),
        };
        Stack { norm, layers: (0..shape.layers).map(layer).collect(), shape }
    }

    fn head(&mut self, name: &str, outputs: usize, inputs: usize) -> Option<Pair> {
        (outputs > 0).then(|| self.linear(&format!("head.{name}"), outputs, inputs, Kind::HeadWeight))
    }
}

impl Layout {
    /// The training heads come last, so the weights of a layout with them begin with those of the layout without.
    pub(crate) fn new(architecture: &Architecture, labels: &LabelSets, extra: TrainingHeads) -> Self {
        let width = architecture.width;
        let mut builder = Builder { slots: Vec::new(), width };
        Self {
            width,
            epsilon: architecture.epsilon,
            words: builder.add("encoder.words", architecture.vocabulary, width, Kind::Words),
            positions: builder.add("encoder.positions", architecture.positions, width, Kind::Table),
            roles: builder.add("encoder.roles", ROLES, width, Kind::Table),
            encoder: builder.stack("encoder", architecture.encoder),
            traits: builder.add("reader.traits", TRAIT_ROWS, width, Kind::Table),
            reader: builder.stack("reader", architecture.reader),
            fix: builder.head("fix", labels.fix.into(), width),
            heads: [("cause", labels.cause.len()), ("status", labels.status.len()), ("note", extra.note_words)]
                .map(|(name, outputs)| builder.head(name, outputs, 2 * width)),
            acts: builder.head("acts", extra.acts, width),
            slots: builder.slots,
        }
    }
}

impl Slot {
    pub(crate) fn size(&self) -> usize {
        self.rows * self.columns
    }

    /// Fresh values, which depend on the seed and the name alone.
    pub(crate) fn initial(&self, seed: u64) -> Matrix {
        let mut rng = fastrand::Rng::with_seed(xxhash_rust::xxh3::xxh3_64_with_seed(self.name.as_bytes(), seed));
        let (centre, deviation) = match self.kind {
            Kind::Gain => (1.0, 0.0),
            Kind::Bias => (0.0, 0.0),
            Kind::HeadWeight => (0.0, 0.003),
            Kind::Table if !self.in_encoder => (0.0, 0.04),
            Kind::Words | Kind::Table | Kind::Weight => (0.0, 0.02),
        };
        let value = |_| centre + deviation * 12f32.sqrt() * (rng.f32() - 0.5);
        Matrix::new(self.rows, self.columns, (0..self.size()).map(value).collect())
    }

    /// Whether a compact model stores it as int8. The rest is small, and always f32.
    pub(crate) fn may_be_int8(&self) -> bool {
        matches!(self.kind, Kind::Words | Kind::Weight)
    }
}
