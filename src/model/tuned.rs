//! The network on the tuned CPU operations. One call runs on one core; callers share out threads among the cores.

use rayon::prelude::*;

use super::layout::{Kind, Layout, Pair};
use super::matrix::Matrix;
use super::tuned_stack::{Parameters, Rows, Scratch, gradients_of};
use super::{Example, Output};
use crate::ops::buffer::Buffer;
use crate::ops::cpu::vectorised;
use crate::ops::cross_entropy;
use crate::ops::dropout::Dropout;
use crate::ops::linear::{self, Linear};
use crate::ops::math::add_scaled;
use crate::ops::precision::Precision;
use crate::text::input::{Input, PostInput};

/// The linear maps of a set of weights, packed. Every call takes the weights that were last packed.
pub(crate) struct Tuned {
    pub(crate) layout: Layout,
    linears: Vec<Option<Linear>>,
}

/// One core's working memory.
#[derive(Default)]
pub(crate) struct Workspace {
    token_rows: Rows,
    post_rows: Rows,
    tokens: Buffer,
    posts: Buffer,
    /// For each thread, its question's vector and the mean of its posts'.
    summaries: Buffer,
    d_posts: Buffer,
    d_summaries: Buffer,
    logits: Buffer,
    head_input: linear::Kept,
    scratch: Scratch,
}

impl Tuned {
    pub(crate) fn new(layout: Layout, weights: &[Matrix], precision: Precision) -> Self {
        let linears = layout.slots.iter().map(|slot| match slot.kind {
            Kind::Weight => Some(Linear::new(slot.rows, slot.columns, precision)),
            Kind::HeadWeight if precision == Precision::Bf16 => Some(Linear::new(slot.rows, slot.columns, precision)),
            Kind::HeadWeight => Some(Linear::new(slot.rows, slot.columns, Precision::F32)),
            _ => None,
        });
        let mut network = Self { linears: linears.collect(), layout };
        network.pack(weights);
        network
    }

    pub(crate) fn pack(&mut self, weights: &[Matrix]) {
        self.linears.par_iter_mut().enumerate().for_each(|(id, linear)| {
            if let Some(linear) = linear {
                linear.pack(weights[id].stored(), weights[id + 1].floats());
            }
        });
    }

    fn parameters<'a>(&'a self, weights: &'a [Matrix], dropout: Option<&'a Dropout>) -> Parameters<'a> {
        Parameters { weights, linears: &self.linears, width: self.layout.width, epsilon: self.layout.epsilon, dropout }
    }

    pub(crate) fn predict(&self, weights: &[Matrix], input: &Input, space: &mut Workspace) -> Output {
        let vectors = self.vectors(weights, &posts_of(&[input]), space);
        self.conclude(weights, input, &vectors, space)
    }

    /// The first half of `predict`: a row for each post, which depends on its tokens and its role alone.
    pub(crate) fn vectors(&self, weights: &[Matrix], posts: &[&PostInput], space: &mut Workspace) -> Vec<f32> {
        if posts.is_empty() {
            return Vec::new();
        }
        self.encode(self.parameters(weights, None), posts, false, space);
        space.posts.values().to_vec()
    }

    /// The second half of `predict`.
    pub(crate) fn conclude(&self, weights: &[Matrix], input: &Input, vectors: &[f32], space: &mut Workspace) -> Output {
        let parameters = self.parameters(weights, None);
        space.posts.sized(vectors.len()).copy_from_slice(vectors);
        self.read(parameters, &[input], false, space);
        let mut head = |head: Option<Pair>, x: &[f32]| {
            let Some(head) = head else { return Vec::new() };
            let weight = &weights[head.weight];
            let mut logits = vec![0.0; x.len() / weight.columns * weight.rows];
            parameters.linear(head).forward(x, &mut logits, None, &mut space.scratch.linear);
            logits
        };
        let [cause, status] = [0, 1].map(|task| head(self.layout.heads[task], space.summaries.values()));
        Output { cause, status, fix: head(self.layout.fix, space.posts.values()) }
    }

    /// Leaves each post's vector in `space.posts`.
    fn encode(&self, parameters: Parameters, posts: &[&PostInput], keep: bool, space: &mut Workspace) {
        let (layout, weights, width) = (&self.layout, parameters.weights, self.layout.width);
        space.token_rows.clear();
        for post in posts {
            space.token_rows.push_sequence((0..post.tokens.len() as u32).map(|place| post.noise.wrapping_add(place)));
        }
        let tokens = space.tokens.zeroed(space.token_rows.keys.len() * width);
        vectorised(
            #[inline(always)]
            || {
                for (rows, x) in embedded(layout, posts).zip(tokens.chunks_exact_mut(width)) {
                    for (table, row) in rows {
                        weights[table].add_row(row, 1.0, x);
                    }
                }
            },
        );
        parameters.forward(&layout.encoder, tokens, &mut space.token_rows, keep, &mut space.scratch);
        let vectors = space.posts.zeroed(space.token_rows.sequences.len() * width);
        for (rows, vector) in space.token_rows.sequences.iter().zip(vectors.chunks_exact_mut(width)) {
            add_mean(vector, &tokens[rows.start * width..rows.end * width]);
        }
    }

    /// Puts the posts' vectors in context, and fills `space.summaries`.
    fn read(&self, parameters: Parameters, inputs: &[&Input], keep: bool, space: &mut Workspace) {
        let (layout, width) = (&self.layout, self.layout.width);
        space.post_rows.clear();
        for input in inputs {
            space.post_rows.push_sequence(input.posts.iter().map(|post| post.noise));
        }
        let vectors = space.posts.sized(space.post_rows.keys.len() * width);
        for (post, vector) in posts_of(inputs).into_iter().zip(vectors.chunks_exact_mut(width)) {
            post.traits.iter().for_each(|&row| parameters.weights[layout.traits].add_row(row as usize, 1.0, vector));
        }
        parameters.forward(&layout.reader, vectors, &mut space.post_rows, keep, &mut space.scratch);
        let summaries = space.summaries.zeroed(inputs.len() * 2 * width);
        for (rows, summary) in space.post_rows.sequences.iter().zip(summaries.chunks_exact_mut(2 * width)) {
            summary[..width].copy_from_slice(&vectors[rows.start * width..][..width]);
            add_mean(&mut summary[width..], &vectors[rows.start * width..rows.end * width]);
        }
    }

    /// Returns the examples' loss, and adds its gradient to `gradients`.
    pub(crate) fn learn(
        &self,
        (weights, dropout): (&[Matrix], Option<&Dropout>),
        examples: &[&Example],
        gradients: &mut [Vec<f32>],
        space: &mut Workspace,
    ) -> f32 {
        let (layout, width, parameters) = (&self.layout, self.layout.width, self.parameters(weights, dropout));
        let inputs: Vec<&Input> = examples.iter().map(|example| &example.input).collect();
        let posts = posts_of(&inputs);
        self.encode(parameters, &posts, true, space);
        self.read(parameters, &inputs, true, space);

        let (vectors, summaries) = (space.posts.values::<f32>(), space.summaries.values::<f32>());
        let (d_posts, d_summaries) = (space.d_posts.zeroed(vectors.len()), space.d_summaries.zeroed(summaries.len()));
        let mut loss = 0.0;
        let mut learn_head = |head: Option<Pair>, x: &[f32], dx: &mut [f32], targets: &dyn Fn(&Example) -> &[f32]| {
            let Some(head) = head else { return };
            let logits = space.logits.sized(examples.iter().map(|example| targets(example).len()).sum());
            let linear = parameters.linear(head);
            linear.forward(x, logits, Some(&mut space.head_input), &mut space.scratch.linear);
            // The fix head has one output, and its softmax runs over a thread's posts.
            let outputs = Some(weights[head.weight].rows).filter(|&outputs| outputs > 1).unwrap_or(usize::MAX);
            let mut start = 0;
            for targets in examples.iter().flat_map(|example| targets(example).chunks(outputs)) {
                loss += cross_entropy::forward_and_backward(&mut logits[start..start + targets.len()], targets);
                start += targets.len();
            }
            linear.backward(
                &space.head_input,
                logits,
                (dx, true),
                gradients_of(gradients, head),
                &mut space.scratch.linear,
            );
        };
        for (task, head) in layout.heads.into_iter().enumerate() {
            learn_head(head, summaries, d_summaries, &|example| &example.targets[task]);
        }
        learn_head(layout.fix, vectors, d_posts, &|example| &example.fix);
        learn_head(layout.acts, vectors, d_posts, &|example| &example.acts);

        for (rows, d_summary) in space.post_rows.sequences.iter().zip(d_summaries.chunks_exact(2 * width)) {
            let d_thread = &mut d_posts[rows.start * width..rows.end * width];
            add_scaled(d_thread, &d_summary[..width], 1.0);
            add_mean_backward(&d_summary[width..], d_thread);
        }
        parameters.backward(&layout.reader, d_posts, &space.post_rows, gradients, &mut space.scratch);
        let d_tokens = space.tokens.zeroed(space.token_rows.keys.len() * width);
        for ((post, rows), d_post) in posts.iter().zip(&space.token_rows.sequences).zip(d_posts.chunks_exact(width)) {
            post.traits
                .iter()
                .for_each(|&row| add_scaled(&mut gradients[layout.traits][row as usize * width..], d_post, 1.0));
            add_mean_backward(d_post, &mut d_tokens[rows.start * width..rows.end * width]);
        }
        parameters.backward(&layout.encoder, d_tokens, &space.token_rows, gradients, &mut space.scratch);
        for (rows, dx) in embedded(layout, &posts).zip(d_tokens.chunks_exact(width)) {
            rows.into_iter().for_each(|(table, row)| add_scaled(&mut gradients[table][row * width..], dx, 1.0));
        }
        loss
    }
}

fn posts_of<'a>(inputs: &[&'a Input]) -> Vec<&'a PostInput> {
    inputs.iter().flat_map(|input| &input.posts).collect()
}

/// For each token, the tables and rows that are summed to embed it.
fn embedded<'a>(layout: &'a Layout, posts: &'a [&PostInput]) -> impl Iterator<Item = [(usize, usize); 3]> {
    posts.iter().flat_map(|post| {
        post.tokens.iter().enumerate().map(|(place, &token)| {
            [(layout.words, token as usize), (layout.positions, place), (layout.roles, post.role as usize)]
        })
    })
}

fn add_mean(mean: &mut [f32], rows: &[f32]) {
    let share = mean.len() as f32 / rows.len() as f32;
    rows.chunks_exact(mean.len()).for_each(|row| add_scaled(mean, row, share));
}

fn add_mean_backward(d_mean: &[f32], d_rows: &mut [f32]) {
    let share = d_mean.len() as f32 / d_rows.len() as f32;
    d_rows.chunks_exact_mut(d_mean.len()).for_each(|row| add_scaled(row, d_mean, share));
}
