//! Holds mail until all inputs are read, and then puts each conversation together.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::gather::{self, Key, Piece, Scratch, Store, key};
use super::join::{Question, Reply};
use super::links::{Forest, Links, Tie};
use super::mail_text;
use super::sink::Flow;
use crate::{Post, Thread};

/// How many mails are taken from the quotes in one.
const MAX_QUOTED: usize = 30;

#[derive(Serialize, Deserialize)]
pub(super) struct Mail {
    pub id: String,
    /// Those that it replies to, oldest first.
    pub ancestors: Vec<String>,
    /// Then the first ancestor is the thread's first mail.
    pub has_references: bool,
    /// By its subject.
    pub says_reply: bool,
    pub title: String,
    pub address: Option<String>,
    pub post: Post,
    pub quoted: String,
    pub input: String,
}

pub(super) struct Mailbox {
    store: Store,
    pieces: Vec<Piece>,
    ids: HashSet<Key>,
    /// The subjects that open a thread.
    subjects: HashSet<Key>,
}

impl Mailbox {
    pub fn new(scratch: Scratch) -> Self {
        Self { store: Store::new(scratch), pieces: Vec::new(), ids: HashSet::new(), subjects: HashSet::new() }
    }

    pub fn add(&mut self, mail: &Mail) -> Flow {
        self.ids.insert(key(&mail.id));
        self.subjects.extend(mail.opens_thread().then(|| key(&mail.subject_key())));
        self.pieces.push(self.store.put("", mail)?);
        Ok(())
    }

    /// Delivers each thread with the name of its first mail's input.
    pub fn finish(mut self, mut deliver: impl FnMut(&str, Thread) -> Flow) -> Flow {
        let mut forest = Forest::default();
        for piece in &self.pieces {
            let mail: Mail = self.store.get(piece)?;
            let present = mail.ancestors.iter().rev().find(|id| **id != mail.id && self.ids.contains(&key(id)));
            let subject = mail.subject_key();
            let goes_by_subject = mail.says_reply && !mail.has_references && !mail.title.is_empty();
            let copy = format!("{} {}", mail.id, mail.post.text);
            let parent = match (present, mail.ancestors.first()) {
                (Some(parent), _) => Some((parent.clone(), Tie::Owner)),
                (None, None) if goes_by_subject => Some((subject.clone(), Tie::Owner)),
                _ if goes_by_subject && self.subjects.contains(&key(&subject)) => Some((subject.clone(), Tie::Owner)),
                (None, Some(lost)) => Some((lost.clone(), Tie::Owner)),
                // The same mail may lie in several folders.
                (None, None) => Some((copy.clone(), Tie::Again)),
            };
            let own =
                [mail.opens_thread().then_some(subject), Some(copy), Some(mail.id)].into_iter().flatten().collect();
            // Ids of mail are the same everywhere, so all of it counts as one input.
            forest.add("", &Links { own, parent, ..Links::default() });
        }
        let trees = forest.grow();
        for tree in trees.iter() {
            let pieces = Vec::from_iter(tree.iter().map(|&node| self.pieces[node as usize]));
            let fitting = &pieces[..gather::fitting(&pieces).max(1)];
            let mails = fitting.iter().map(|piece| self.store.get(piece)).collect::<Result<_, _>>()?;
            let (input, mut thread) = conversation(mails, trees.is_orphan(tree[0]));
            if fitting.len() < pieces.len() {
                thread.complete = Some(false);
                thread.warnings.push(format!(
                    "it is too large, so only {} of its {} mails were read",
                    fitting.len(),
                    pieces.len()
                ));
            }
            deliver(&input, thread)?;
        }
        Ok(())
    }
}

impl Mail {
    fn opens_thread(&self) -> bool {
        !self.says_reply && self.ancestors.is_empty()
    }

    fn subject_key(&self) -> String {
        format!("subject {}", self.title.to_lowercase())
    }
}

fn conversation(mut mails: Vec<Mail>, is_orphan: bool) -> (String, Thread) {
    let mut seen = HashSet::new();
    mails.retain(|mail| seen.insert(key(&format!("{} {}", mail.id, mail.post.text))));
    if is_orphan && mails.iter().all(|mail| mail.post.created_at.is_some()) {
        mails.sort_by(|a, b| a.post.created_at.cmp(&b.post.created_at));
    }
    let Mail { id, title, address, post, mut quoted, input, says_reply, .. } = mails.remove(0);
    let (author, mut thread) =
        (post.author.clone(), Thread { id, title, created_at: post.created_at.clone(), ..Thread::default() });
    thread.posts.push(post);
    if is_orphan && (says_reply || !quoted.trim().is_empty()) {
        for depth in 0..=MAX_QUOTED {
            let text;
            (text, quoted) = mail_text::split(&quoted, depth < MAX_QUOTED);
            thread.posts.splice(..0, (!text.is_empty()).then(|| Post { text, ..Post::default() }));
        }
        let stand_in = if thread.posts.len() > 1 { "what a reply quotes stands" } else { "a reply stands" };
        thread.complete = Some(false);
        thread.warnings.push(format!("its first mail is not in the input, so {stand_in} in its place"));
    }
    let reply = |Mail { mut post, address: own, .. }| {
        // One person's programs may spell their name differently.
        if own.is_some() && own == address {
            post.author.clone_from(&author);
        }
        Reply { post: Some(post).filter(|post| !post.text.is_empty()), ..Reply::default() }
    };
    (input, Question { thread, ..Question::default() }.with_replies(mails.into_iter().map(reply).collect()))
}
