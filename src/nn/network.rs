//! The network. A BERT-style encoder turns each post into a vector, more transformer layers read those vectors as a
//! thread, and heads give the cause, the status and the fix post.

use super::backend::{Backend, Summary};
use super::batch::Batch;
use super::heads::{Head, Output, Tasks};
use super::layout::{Layout, Pair, Unit};
use super::tape::{Tape, Value};
use crate::Result;

fn stack<B: Backend>(tape: &mut Tape<B>, layout: &Layout, unit: Unit, base: Option<Value<B>>) -> Result<Value<B>> {
    let stack = &layout.stacks[unit];
    let x = tape.embed(unit, base)?;
    let mut x = tape.apply(x, |backend, x| backend.norm(unit, x, stack.norm))?;
    for layer in &stack.layers {
        let qkv = tape.linear(&x, layer.qkv)?;
        let mixed = tape.apply(qkv, |backend, qkv| backend.attention(unit, qkv, stack.shape.heads))?;
        x = tape.add_norm(unit, x, mixed, layer.mix, layer.attention_norm)?;

        let inner = tape.linear(&x, layer.up)?;
        let inner = tape.apply(inner, B::gelu)?;
        x = tape.add_norm(unit, x, inner, layer.down, layer.output_norm)?;
    }
    Ok(x)
}

/// A vector for each post, which depends on its tokens and its role alone.
pub(super) fn encode<B: Backend>(tape: &mut Tape<B>, layout: &Layout) -> Result<Value<B>> {
    let tokens = stack(tape, layout, Unit::Token, None)?;
    tape.apply(tokens, B::mean)
}

/// Puts the posts' `vectors` in context.
fn read<B: Backend>(tape: &mut Tape<B>, layout: &Layout, vectors: Value<B>) -> Result<Summary<Value<B>>> {
    let posts = stack(tape, layout, Unit::Post, Some(vectors))?;
    tape.summarise(posts)
}

fn logits<B: Backend>(tape: &mut Tape<B>, summary: &Summary<Value<B>>, head: Head, linear: Pair) -> Result<Value<B>> {
    tape.linear(if head.reads_posts() { &summary.posts } else { &summary.threads }, linear)
}

/// Adds the batch's loss and gradients to the back end's. The loss is the sum of the heads' cross-entropies.
pub(super) fn learn(backend: &mut impl Backend, layout: &Layout) -> Result<()> {
    let mut tape = Tape::learning(backend);
    let vectors = encode(&mut tape, layout)?;
    let summary = read(&mut tape, layout, vectors)?;
    for head in Head::ALL {
        if let Some(linear) = layout.heads[head] {
            let logits = logits(&mut tape, &summary, head, linear)?;
            tape.cross_entropy(logits, head)?;
        }
    }
    tape.backward()
}

pub(super) fn predict(backend: &mut impl Backend, layout: &Layout, batch: &Batch) -> Result<Vec<Output>> {
    let mut tape = Tape::predicting(backend);
    let vectors = encode(&mut tape, layout)?;
    conclude(&mut tape, layout, batch, vectors)
}

/// The second half of `predict`.
pub(super) fn conclude<B: Backend>(
    tape: &mut Tape<B>,
    layout: &Layout,
    batch: &Batch,
    vectors: Value<B>,
) -> Result<Vec<Output>> {
    // Now, as the reader may work in place.
    let encoded = tape.backend.read(&vectors.rows)?;
    let summary = read(tape, layout, vectors)?;
    let in_context = tape.backend.read(&summary.posts.rows)?;
    let heads = Tasks { cause: Head::Cause, status: Head::Status, fix: Head::Fix };
    let all =
        heads.try_map(|head| layout.heads[head].map(|linear| logits(tape, &summary, head, linear)).transpose())?;
    let all = all.try_map(|logits| logits.map_or(Ok(Vec::new()), |logits| tape.backend.read(&logits.rows)))?;
    let outputs = batch[Unit::Post].ranges().enumerate().map(|(thread, posts)| {
        let logits = heads.zip(all.as_ref()).map(|(head, all)| {
            let (rows, outputs) =
                (if head.reads_posts() { posts.clone() } else { thread..thread + 1 }, layout.outputs(head));
            all[rows.start * outputs..rows.end * outputs].to_vec()
        });
        let row = |post: usize| post * layout.width..(post + 1) * layout.width;
        let (question, last_post) = (encoded[row(posts.start)].to_vec(), in_context[row(posts.end - 1)].to_vec());
        Output { logits, question, last_post }
    });
    Ok(outputs.collect())
}
