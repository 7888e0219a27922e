//! Walks from URLs to threads, each thread once.

use std::collections::{HashMap, HashSet};
use std::io;

use url::Url;

use super::client::{Client, Failure, Notice, Patience};
use super::found::{Depth, Fetched, Headway, Page, Wanted};
use super::settings::Settings;
use super::target::{self, Address, List, Service, Site, Target};
use super::{discourse, discussions, github, stack_exchange};
use crate::read::Event;
use crate::{Error, Result, Thread};

/// An error here is the receiver's, and ends the run. Failures to fetch are delivered as events.
pub(super) type Flow<T = ()> = io::Result<T>;

pub(crate) struct Fetcher<'a> {
    client: Client,
    deliver: &'a mut dyn FnMut(Event) -> Flow,
    /// The keys of the threads that the receiver has, and whether each has labels.
    held: HashMap<String, bool>,
    /// Stack Exchange questions that came in bulk, ahead of their turn.
    ahead: HashMap<String, Result<Fetched, Failure>>,
    /// How many threads were not fetched since the receiver had them.
    pub skipped: usize,
}

impl<'a> Fetcher<'a> {
    pub fn new(
        patience: Patience,
        tell: impl Fn(Notice) + 'static,
        deliver: &'a mut dyn FnMut(Event) -> Flow,
    ) -> Result<Self> {
        let client = Client::new(Settings::from_environment()?, patience, Box::new(tell));
        Ok(Self { client, deliver, held: HashMap::new(), ahead: HashMap::new(), skipped: 0 })
    }

    /// Tells of a thread that the receiver has from an earlier run.
    pub fn hold(&mut self, url: &str, has_labels: bool) {
        if let Some(address) = self.address(url) {
            *self.held.entry(address.key()).or_default() |= has_labels;
        }
    }

    /// Delivers the thread at each URL, or the first `limit` of a list. Threads that are held count towards it.
    pub fn urls(&mut self, urls: &[String], depth: Depth, limit: usize) -> Flow {
        let threads = Vec::from_iter(urls.iter().filter_map(|url| self.address(url)).map(Wanted::from));
        let mut passed = 0;
        for url in urls {
            passed += usize::from(self.address(url).is_some());
            self.url(url, &threads[passed..], depth, limit)?;
        }
        Ok(())
    }

    fn url(&mut self, text: &str, upcoming: &[Wanted], depth: Depth, limit: usize) -> Flow {
        let Some(url) = target::web_address(text) else {
            // What precedes an @ or follows a ? may be a secret.
            let shown = text.split('?').next().and_then(|text| text.rsplit('@').next()).unwrap_or_default();
            return self.fail(shown, "not a web address; `threadcause convert` reads files");
        };
        let wanted = match target::parse(&url, self.client.settings.github_enterprise.as_ref()) {
            Ok(Target::Thread(address)) => Ok(address.into()),
            Ok(Target::Post(post)) if post.site.service == Service::Discourse => {
                discourse::topic_of(&mut self.client, &post)
            }
            Ok(Target::Post(answer)) => stack_exchange::question_of(&mut self.client, &answer),
            Ok(Target::List(site, list)) => return self.list(&url, &site, list, depth, limit),
            Err(problem) => return self.fail(url.as_str(), problem),
        };
        let fetched = match wanted {
            Ok(wanted) if self.skip(&wanted.address).is_some() => return Ok(()),
            wanted => wanted.and_then(|wanted| self.thread(&wanted, upcoming, depth)),
        };
        match fetched {
            Ok(fetched) => self.keep(fetched.thread),
            Err(failure) => self.fail(url.as_str(), failure),
        }
    }

    fn list(&mut self, name: &Url, site: &Site, list: List, depth: Depth, limit: usize) -> Flow {
        let is_guess = list == List::Guessed;
        let mut next = Some(match site.service {
            Service::Discourse => discourse::first_page(site, list),
            Service::GitHub => github::first_page(&self.client.settings, site, list),
            Service::Discussions => match discussions::first_page(&mut self.client, site, list) {
                Ok(page) => page,
                Err(failure) => return self.fail(name.as_str(), failure),
            },
            Service::StackExchange => stack_exchange::first_page(&self.client.settings, site, list),
        });
        let (mut listed, mut headway, mut room) = (HashSet::new(), Headway::default(), limit);
        while let Some(url) = next.filter(|_| room > 0) {
            let mut page = match self.page(site, url) {
                Ok(page) => page,
                Err(Failure::Gone(why) | Failure::Failed(why)) if is_guess && listed.is_empty() => {
                    return self.fail(name.as_str(), format!("{}. As a forum's home: {why}", target::UNKNOWN_ADDRESS));
                }
                Err(failure) => return self.fail(name.as_str(), failure),
            };
            if let Some(fault) = page.fault {
                self.fail(name.as_str(), fault)?;
            }
            page.threads.retain(|wanted| listed.insert(wanted.address.key()));
            for (index, wanted) in page.threads.iter().enumerate() {
                if room == 0 {
                    return Ok(());
                }
                if self.skip(&wanted.address).is_some() {
                    room -= 1;
                    continue;
                }
                let upcoming = &page.threads[index + 1..];
                match self.thread(wanted, &upcoming[..upcoming.len().min(room - 1)], depth) {
                    Ok(fetched) => {
                        self.keep(fetched.thread)?;
                        room -= 1;
                    }
                    Err(gone @ Failure::Gone(_)) => self.note(&wanted.address.link(), gone)?,
                    Err(failure @ Failure::Failed(_)) => self.fail(&wanted.address.link(), failure)?,
                    Err(failure @ Failure::Abandoned(_)) => return self.fail(name.as_str(), failure),
                }
            }
            let circles = page.next.is_some() && !headway.continues_after(page.ids);
            if let Some(note) = page.cut_short.or(circles.then_some("the site's pages repeat, so paging ended")) {
                return self.note(name.as_str(), note);
            }
            next = page.next;
        }
        if listed.is_empty() { self.note(name.as_str(), "the list has no threads") } else { Ok(()) }
    }

    fn page(&mut self, site: &Site, url: Url) -> Result<Page, Failure> {
        match site.service {
            Service::Discourse => discourse::page(&mut self.client, site, url),
            Service::GitHub => github::page(&mut self.client, site, url),
            Service::Discussions => discussions::page(&mut self.client, site, url),
            Service::StackExchange => stack_exchange::page(&mut self.client, site, url),
        }
    }

    /// `upcoming` will be wanted next, and may share a request.
    pub(super) fn thread(&mut self, wanted: &Wanted, upcoming: &[Wanted], depth: Depth) -> Result<Fetched, Failure> {
        let mut fetched = match wanted.address.site.service {
            Service::Discourse => discourse::topic(&mut self.client, &wanted.address, depth),
            Service::GitHub => github::issue(&mut self.client, wanted, depth),
            Service::Discussions => discussions::discussion(&mut self.client, wanted, depth),
            Service::StackExchange => {
                let key = wanted.address.key();
                if !self.ahead.contains_key(&key) {
                    self.fetch_in_bulk(wanted, upcoming, depth);
                }
                self.ahead.remove(&key).unwrap_or_else(|| Err(stack_exchange::gone()))
            }
        }?;
        if depth == Depth::Question {
            fetched.drop_replies();
        }
        // A later run knows the thread by its link.
        if fetched.thread.url.as_deref().and_then(|url| self.address(url)).is_none() {
            fetched.thread.url = Some(wanted.address.link());
        }
        Ok(fetched)
    }

    fn fetch_in_bulk(&mut self, first: &Wanted, upcoming: &[Wanted], depth: Depth) {
        let site = &first.address.site;
        let (mut batch, mut ids) = (Vec::new(), HashSet::new());
        for wanted in [first].into_iter().chain(upcoming).filter(|wanted| wanted.address.site == *site) {
            let key = wanted.address.key();
            if !self.held.contains_key(&key) && !self.ahead.contains_key(&key) && ids.insert(&wanted.address.id) {
                batch.push(wanted);
            }
            if batch.len() == stack_exchange::IDS_PER_REQUEST {
                break;
            }
        }
        let mut questions = stack_exchange::questions(&mut self.client, site, &batch, depth);
        for Wanted { address, .. } in batch {
            let fetched = match &mut questions {
                Ok(questions) => questions.remove(&address.id).ok_or_else(stack_exchange::gone),
                Err(failure) => Err(failure.clone()),
            };
            self.ahead.insert(address.key(), fetched);
        }
    }

    /// What came ahead of its turn is of no use at another depth.
    pub(super) fn forget_ahead(&mut self) {
        self.ahead.clear();
    }

    pub(super) fn address(&self, url: &str) -> Option<Address> {
        target::thread_address(url, self.client.settings.github_enterprise.as_ref())
    }

    /// For a thread that is held, whether it has labels.
    pub(super) fn skip(&mut self, address: &Address) -> Option<bool> {
        self.held.get(&address.key()).copied().inspect(|_| self.skipped += 1)
    }

    pub(super) fn keep(&mut self, thread: Thread) -> Flow {
        if let Some(address) = thread.url.as_deref().and_then(|url| self.address(url)) {
            // A redirect may have led to a thread that is held.
            if self.skip(&address).is_some() {
                return Ok(());
            }
            self.held.insert(address.key(), thread.labels.is_some());
        }
        (self.deliver)(Event::Thread(thread))
    }

    pub(super) fn note(&mut self, name: &str, note: impl ToString) -> Flow {
        (self.deliver)(Event::Note(format!("{name}: {}", note.to_string())))
    }

    pub(super) fn fail(&mut self, url: &str, problem: impl ToString) -> Flow {
        (self.deliver)(Event::Failed(Error::Network { url: url.to_owned(), problem: problem.to_string() }))
    }
}
