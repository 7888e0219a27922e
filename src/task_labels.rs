//! Where the labels of a user's own task stand in the data. They are moved to `labels.tasks`, in one spelling each.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::model::Model;
use crate::spelling::{self, Several};
use crate::{Post, Thread, secrets, site_facts};

/// One source serves all threads, so that a row whose label is missing does not get its tags.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Source {
    /// `labels.tasks` under another name, as a review with another task's name saved them.
    OtherTask(String),
    /// A column or field that has the task's name.
    Namesake(String),
    LabelColumn,
    Tags,
}

impl Source {
    fn labels(&self, thread: &Thread) -> Vec<String> {
        match self {
            Self::OtherTask(name) => thread.task(name).unwrap_or_default().into(),
            Self::Namesake(name) => thread.values_of(name),
            Self::LabelColumn => match thread.cause() {
                Some(cause) => vec![cause.into()],
                None => Several::of(thread).map(|several| several.labels).unwrap_or_default(),
            },
            Self::Tags => thread.tags(),
        }
    }

    /// How many of the threads have one of `names` here.
    fn matches(&self, threads: &[&mut Thread], names: &[String]) -> usize {
        let keys: HashSet<String> = names.iter().map(|name| spelling::key(name)).collect();
        let matches = |thread: &Thread| self.labels(thread).iter().any(|label| keys.contains(&spelling::key(label)));
        threads.iter().filter(|thread| matches(thread)).count()
    }

    /// Those that some thread uses, likeliest first.
    fn candidates(task: &str, threads: &[&mut Thread], model: &Model) -> Vec<Self> {
        let open = Vec::from_iter(threads.iter().filter(|thread| thread.task(task).is_none()));
        let stated = open.iter().flat_map(|thread| &thread.labels).flat_map(|labels| labels.tasks.keys());
        let others =
            BTreeSet::from_iter(stated.filter(|name| model.tasks.iter().all(|known| known.config.name != **name)));
        let is_renamed = others.len() == 1 && open.len() == threads.len();
        let other = others.first().filter(|_| is_renamed).map(|&name| Self::OtherTask(name.clone()));
        // Where the label column has the task's name, the reader leaves only some of its cells under that name.
        let differs = |thread: &&&mut Thread| {
            let values = thread.values_of(task);
            !values.is_empty() && values != Self::LabelColumn.labels(thread)
        };
        let is_tags = spelling::key(task) == site_facts::TAGS;
        let namesake = open.iter().any(differs).then(|| if is_tags { Self::Tags } else { Self::Namesake(task.into()) });
        let sources = namesake.into_iter().chain(other).chain([Self::LabelColumn, Self::Tags]);
        sources.filter(|source| open.iter().any(|thread| !source.labels(thread).is_empty())).collect()
    }

    /// The label column, if the user has named it. A reader may have kept that field as the tags.
    pub(crate) fn named(names_label_column: bool, threads: &[&mut Thread]) -> Option<Self> {
        let is_used = threads.iter().any(|thread| !Self::LabelColumn.labels(thread).is_empty());
        (names_label_column && is_used).then_some(Self::LabelColumn)
    }

    /// For a task that is to be learnt. A column of the model's causes comes last.
    pub(crate) fn to_learn(task: &str, threads: &[&mut Thread], model: &Model) -> Option<Self> {
        let labelled = threads.iter().filter(|thread| thread.cause().is_some()).count();
        let holds_causes = 2 * Self::LabelColumn.matches(threads, &model.config.labels.cause) > labelled;
        let mut candidates = Self::candidates(task, threads, model).into_iter();
        let first = candidates.next()?;
        if first != Self::LabelColumn || !holds_causes {
            return Some(first);
        }
        candidates.next().or(Some(first).filter(|_| threads.iter().all(|thread| thread.task(task).is_none())))
    }

    /// For a task whose `labels` are known: the first that has any. The label column must fit them better than it fits
    /// the model's causes, and no worse than its other tasks.
    pub(crate) fn holding(task: &str, labels: &[String], threads: &[&mut Thread], model: &Model) -> Option<Self> {
        Self::candidates(task, threads, model).into_iter().find(|source| {
            let own = source.matches(threads, labels);
            let mut others = model.tasks.iter().map(|other| source.matches(threads, &other.config.labels));
            match source {
                Self::Namesake(_) => true,
                Self::LabelColumn => {
                    own > source.matches(threads, &model.config.labels.cause) && others.all(|other| own >= other)
                }
                _ => own > 0,
            }
        })
    }

    pub(crate) fn describe(&self) -> String {
        match self {
            Self::OtherTask(name) => format!("the task {:?}", secrets::quoted(name, 60)),
            Self::Namesake(name) => format!("the column {name:?}"),
            Self::LabelColumn => "the label column".into(),
            Self::Tags => "the tags".into(),
        }
    }
}

/// What became of a task's labels.
#[derive(Default)]
pub(crate) struct Gathered {
    pub respelled: Option<String>,
    /// With how often each came.
    pub left_out: BTreeMap<String, usize>,
}

/// Gives each thread that lacks the task its labels from `source`. The spelling of the `known` labels wins.
///
/// Where there are any, other tags are left out, and a thread that has only those has none of the task's labels. With
/// `only_known`, other labels from any source are left out, and a thread that has only those stays unlabelled.
pub(crate) fn gather(
    task: &str,
    source: Option<&Source>,
    threads: &mut [&mut Thread],
    known: &[String],
    only_known: bool,
) -> Gathered {
    let take = |thread: &mut &mut Thread| {
        if let Some(stated) = thread.labels.as_mut().and_then(|labels| labels.tasks.remove(task)) {
            return (Some(stated), None);
        }
        let labels = source.map(|source| source.labels(thread)).unwrap_or_default();
        if source == Some(&Source::LabelColumn) {
            thread.labels.iter_mut().for_each(|labels| labels.cause = None);
            thread.extra.remove(Several::FIELD);
        }
        let is_stated = matches!(source, Some(Source::OtherTask(name)) if thread.task(name).is_some());
        (Some(labels).filter(|labels| is_stated || !labels.is_empty()), source)
    };
    let typed = Vec::from_iter(threads.iter_mut().map(take));
    let mut spellings = spelling::Spellings::for_lists(known, typed.iter().flat_map(|(labels, _)| labels).flatten());
    let mut left_out = BTreeMap::new();
    for (thread, (typed, source)) in threads.iter_mut().zip(typed) {
        let Some(typed) = typed else { continue };
        let (is_none, is_tags) = (typed.is_empty(), source == Some(&Source::Tags));
        let mut labels = spellings.unify_list(typed, source == Some(&Source::LabelColumn));
        if !known.is_empty() && (only_known || is_tags) {
            let others = labels.extract_if(.., |label| !known.contains(label));
            others.for_each(|label| *left_out.entry(label).or_default() += 1);
        }
        if !labels.is_empty() || is_none || is_tags && !known.is_empty() {
            thread.labels.get_or_insert_default().tasks.insert(task.into(), labels);
        }
    }
    Gathered { respelled: spellings.summary(), left_out }
}

impl Thread {
    /// All that may label it, without its text.
    pub(crate) fn outline(&self, tasks: &[&str]) -> Self {
        let posts = self.posts.iter().map(|post| Post { number: post.number, ..Post::default() }).collect();
        let fields = [Several::FIELD, site_facts::TAGS].iter().chain(tasks);
        let extra = fields.filter_map(|&name| Some((name.to_owned(), self.field(name)?.clone()))).collect();
        Self { id: self.id.clone(), posts, labels: self.labels.clone(), extra, ..Self::default() }
    }
}

/// Gives the remedy for a name that no task can have.
pub(crate) fn check_name(name: &str) -> Result<String, &'static str> {
    if name.is_empty()
        || name.trim() != name
        || name.len() > 60
        || name.starts_with('-')
        || name.contains(char::is_control)
    {
        return Err("give a short name, such as area");
    }
    let is_builtin = ["cause", "status", "fix"].contains(&spelling::key(name).as_str());
    if is_builtin {
        Err("that name is taken by a built-in task; choose another, such as area")
    } else {
        Ok(name.into())
    }
}
