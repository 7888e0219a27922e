//! What is particular to each tool's export, as data. All else is read by the usual names.

use super::rich_text::Markup;
use super::roles::Role::{self, *};
use crate::text::lines::has_word;

/// Names are as `roles::key` gives them. A condition is `name=a,b*`, where `*` stands for any ending.
pub(super) struct Layout {
    /// The fields that tell it: all of them, with `a|b` for either and `!a` for one that must be absent.
    signs: &'static str,
    /// Paths, of which the first with a value counts; `path?condition` counts only then. The usual names are tried
    /// next, unless the list ends in `-`.
    pub fields: &'static [(Role, &'static str)],
    /// The condition for a system note, which is no post.
    pub notice: &'static str,
    /// The condition for a record that is no support thread, and what such records are called.
    pub unwanted: (&'static str, &'static str),
    /// The condition for a record that may be read wrongly, and what to say then.
    pub caution: (&'static str, &'static str),
    /// The condition for a message of a file that is one conversation.
    pub message: &'static str,
    /// Where the label's name is the user's choice: all the other fields that the tool writes.
    pub beside_label: &'static str,
    pub markup: Markup,
}

pub(super) const PLAIN: Layout = Layout {
    signs: "",
    fields: &[],
    notice: "",
    unwanted: ("", ""),
    caution: ("", ""),
    message: "",
    beside_label: "",
    markup: Markup::Plain,
};

/// A tracker's labels are tags, and are learnt only when asked for.
const NO_TAGS_AS_CAUSE: (Role, &str) = (Cause, "cause label -");
/// A sub-task has a parent, and is a thread of its own.
const NO_PARENT: (Role, &str) = (Parent, "-");

const LAYOUTS: &[Layout] = &[
    // Jira's API
    Layout {
        signs: "summary key|issuetype|resolutiondate !issuekey !issueid !title !text",
        fields: &[
            (Id, "key"),
            (Number, "id"),
            (Title, "summary"),
            (Text, "description -"),
            (State, "status.name"),
            (ClosedAt, "resolutiondate"),
            (Tags, "labels"),
            NO_TAGS_AS_CAUSE,
            NO_PARENT,
        ],
        markup: Markup::Wiki,
        ..PLAIN
    },
    Layout { signs: "self body author created", fields: &[(Owner, "self")], markup: Markup::Wiki, ..PLAIN },
    // Jira's CSV, whose comments name their authors by id
    Layout {
        signs: "summary description|issuekey|reporter !title !subject !text !body !content",
        fields: &[
            (Title, "summary"),
            (Text, "description -"),
            (Author, "reporterid reporter"),
            (ClosedAt, "resolved"),
            NO_PARENT,
        ],
        markup: Markup::Wiki,
        ..PLAIN
    },
    // GitLab
    Layout {
        signs: "iid title",
        fields: &[(Number, "iid"), (ReplyCount, "usernotescount"), (Tags, "labels"), NO_TAGS_AS_CAUSE, NO_PARENT],
        unwanted: ("sourcebranch=*", "merge requests"),
        ..PLAIN
    },
    Layout {
        signs: "system|noteableid|noteableiid body|note",
        fields: &[(Text, "body note"), (Owner, "noteableid noteableiid"), (Number, "-")],
        notice: "system=true",
        unwanted: ("noteabletype=mergerequest", "merge requests"),
        ..PLAIN
    },
    // Zendesk, whose comments do not name their ticket, but start with its description
    Layout { signs: "authorid body public !ticketid !title", ..PLAIN },
    // Linear
    Layout {
        signs: "identifier title description|comments",
        fields: &[
            (Id, "identifier"),
            (Number, "-"),
            (State, "state.name"),
            (ClosedAt, "completedat canceledat"),
            (Tags, "labels"),
            NO_TAGS_AS_CAUSE,
            NO_PARENT,
        ],
        ..PLAIN
    },
    // Slack
    Layout {
        signs: "ts text|files|blocks threadts|type|subtype|clientmsgid !id",
        fields: &[
            (Id, "ts"),
            (Date, "ts"),
            (Parent, "threadts"),
            (Author, "user username botid"),
            (ReplyCount, "replycount"),
        ],
        notice: "subtype=channel_*,group_*,pinned_item,unpinned_item,bot_add,bot_remove,reminder_add,tombstone,huddle_*",
        markup: Markup::Escaped,
        ..PLAIN
    },
    // Discord's API. A message of type 21 stands for the one that a thread was started from.
    Layout {
        signs: "channelid content author timestamp",
        fields: &[
            (Thread, "threadid channelid"),
            (Text, "referencedmessage.content?type=21 content"),
            (Author, "referencedmessage.author?type=21 author"),
            (Number, "-"),
        ],
        notice: "type=1,2,3,4,5,6,7,8,9,10,11,12,18,46",
        ..PLAIN
    },
    // DiscordChatExporter
    Layout {
        signs: "guild channel messages",
        fields: &[(Id, "channel.id"), (Title, "channel.name"), (Category, "channel.category")],
        caution: ("channel.type=guildtextchat", "a whole channel is read as one thread; export its threads one by one"),
        ..PLAIN
    },
    Layout {
        signs: "type content author timestamp",
        notice: "type=recipientadd,recipientremove,call,channelnamechange,channeliconchange,channelpinnedmessage,\
            guildmemberjoin,threadcreated",
        ..PLAIN
    },
    Layout { signs: "authorid author date content attachments reactions", message: "authorid=*", ..PLAIN },
    // Reddit
    Layout { signs: "selftext subreddit", fields: &[(ReplyCount, "numcomments")], markup: Markup::Escaped, ..PLAIN },
    Layout { signs: "linkid body", fields: &[(Owner, "linkid")], markup: Markup::Escaped, ..PLAIN },
    // Stack Exchange's tables
    Layout {
        signs: "posttypeid",
        fields: &[(Author, "owneruserid ownerdisplayname")],
        notice: "posttypeid=3,4,5,6,7,8",
        ..PLAIN
    },
    Layout {
        signs: "id postid text creationdate !title !label",
        fields: &[(Owner, "postid"), (Author, "userid userdisplayname")],
        ..PLAIN
    },
    // Label Studio
    Layout {
        signs: "annotations|completions !posts",
        fields: &[
            (
                Cause,
                "annotations.result.cause.value.choices annotations.result.value.choices completions.result.value.choices cause label",
            ),
            (Status, "annotations.result.status.value.choices statuslabel"),
        ],
        ..PLAIN
    },
    Layout {
        signs: "annotator annotationid",
        beside_label: "annotator annotationid updatedat leadtime agreement",
        ..PLAIN
    },
    // Chats
    Layout {
        signs: "role content",
        fields: &[(Author, "author username user name role")],
        notice: "role=system",
        message: "role=user,assistant",
        ..PLAIN
    },
    Layout {
        signs: "from value",
        fields: &[(Text, "value")],
        notice: "from=system",
        message: "from=human,gpt",
        ..PLAIN
    },
];

pub(super) fn of(keys: &[String]) -> Option<&'static Layout> {
    let has = |names: &str| names.split('|').any(|name| keys.iter().any(|own| own == name));
    let fits = |sign: &str| sign.strip_prefix('!').map_or_else(|| has(sign), |absent| !has(absent));
    LAYOUTS.iter().find(|layout| layout.signs.split(' ').all(fits))
}

impl Layout {
    /// Whether the tool has such a field, though this record may lack it.
    pub fn has(&self, role: Role) -> bool {
        self.fields.iter().any(|(own, paths)| *own == role && *paths != "-")
    }

    pub fn forbids_usual_names(&self, role: Role) -> bool {
        self.fields.iter().any(|(own, paths)| *own == role && has_word(paths, "-"))
    }
}
