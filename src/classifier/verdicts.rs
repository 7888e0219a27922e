//! From scores to a prediction.

use super::{Classifier, Scores};
use crate::cues::{gpu, turn};
use crate::log::Kind;
use crate::model::config::Calibration;
use crate::model::rounded;
use crate::nn::math::{argmax, softmax};
use crate::prediction::{RESOLVED, UNRESOLVED};
use crate::text::lines::prefix;
use crate::text::scope;
use crate::{Fix, Prediction, Thread, Verdict, secrets};

const EXCERPT_LINES: usize = 4;
const EXCERPT_BYTES: usize = 320;

impl Classifier {
    pub(crate) fn prediction(&self, thread: &Thread, scores: Scores) -> Prediction {
        let (labels, calibration) = (self.labels(), &self.model.config.calibration);
        let Scores { mut network, lexical, posts, kind, last_post, question, .. } = scores;
        let kind = if labels.has_builtin_causes() { kind } else { Kind::Written };
        let objection = match kind {
            Kind::LogWithoutError => Some("no error was found in this log"),
            Kind::LauncherReport => Some("the log says only that a process failed; its error is printed further up"),
            Kind::Written if labels.has_builtin_causes() => scope::objection(thread),
            Kind::Written | Kind::Log => None,
        };
        let verdict = |names: &[String], calibration: &Calibration, logits, lexical| {
            let shares = softmax(&calibration.blend(logits, lexical));
            let mut scores: Vec<(String, f32)> = names.iter().cloned().zip(shares).collect();
            scores.sort_by(|a, b| b.1.total_cmp(&a.1));
            scores.iter_mut().for_each(|(_, share)| *share = rounded(*share));
            let (label, confidence) = scores.first()?.clone();
            let confident = confidence >= calibration.threshold && objection.is_none();
            Some(Verdict { label, confidence, confident, scores })
        };
        let ending = turn::ending(thread, &last_post, self.model.weights_hash());
        ending.came_back.into_iter().for_each(|lead| reopen(&mut network.status, &labels.status, lead));
        let status = verdict(&labels.status, calibration.status_of(posts.len()), &network.status, &lexical.status);
        let status_is = |label| status.as_ref().is_some_and(|status| status.label == label);
        let fix = (labels.fix && !status_is(UNRESOLVED) && !thread.posts.is_empty()).then(|| {
            let shares = softmax(&calibration.fix.blend(&network.fix, &lexical.fix));
            let best = argmax(&shares);
            let excerpt = excerpt(&thread.posts[posts[best]].text);
            Fix { post: thread.post_number(posts[best]), confidence: rounded(shares[best]), excerpt }
        });
        let resolved = status_is(RESOLVED) || thread.accepted_post.is_some();
        let tasks = self.model.tasks.iter().map(|task| (task.config.name.clone(), task.verdict(thread, &question)));
        secrets::mask_prediction(Prediction {
            id: thread.id.clone(),
            site: thread.site.clone(),
            title: thread.title.clone(),
            url: thread.url.clone(),
            posts: thread.posts.len(),
            resolved,
            accepted_post: thread.accepted_post,
            cause: verdict(&labels.cause, &calibration.cause, &network.cause, &lexical.cause),
            status,
            fix,
            gpu: Some(gpu::is_involved(thread)),
            waiting_on: (!resolved && kind == Kind::Written).then_some(ending.waiting_on),
            came_back: ending.came_back.is_some(),
            state: thread.state(),
            created_at: thread.created_at.clone(),
            tasks: tasks.collect(),
            warnings: thread.warnings.iter().cloned().chain(objection.map(String::from)).collect(),
            log: kind != Kind::Written,
            no_error: kind == Kind::LogWithoutError,
            ..Prediction::default()
        })
    }
}

/// The network trusts a confirmation more than a later report that the fault is back. This puts `unresolved` ahead.
fn reopen(logits: &mut [f32], names: &[String], lead: f32) {
    if let Some(unresolved) = names.iter().position(|name| name == UNRESOLVED) {
        logits[unresolved] = logits[unresolved].max(logits[argmax(logits)] + lead);
    }
}

/// A post's opening lines, without what it quotes and without secrets.
pub(crate) fn excerpt(post: &str) -> String {
    let post = secrets::mask(post);
    let is_content = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with("```");
    let is_quote = |line: &&str| line.starts_with('>') && !line.starts_with(">>>");
    let all_quoted = post.lines().filter(is_content).all(|line| is_quote(&line));
    let mut lines = post.lines().filter(is_content).filter(|line| all_quoted || !is_quote(line));
    let opening = lines.by_ref().take(EXCERPT_LINES).map(str::trim_end).collect::<Vec<_>>().join("\n");
    let kept = prefix(&opening, EXCERPT_BYTES);
    if kept.len() < opening.len() {
        format!("{} …", kept.rsplit_once(' ').map_or(kept, |(whole_words, _)| whole_words))
    } else if lines.next().is_some() {
        opening + " …"
    } else {
        opening
    }
}
