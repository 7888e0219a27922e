//! What a column or a field can hold, and the usual names for each.

use crate::text::lines::has_word;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Text,
    /// A reply, a list of replies, or a detail of one. Several columns may have this role.
    Answer,
    Posts,
    Title,
    Thread,
    /// The id of the post that this one answers, which may be a row of the same table.
    Parent,
    /// The same, where that post is of another kind and has ids of its own.
    Owner,
    Id,
    Number,
    Author,
    /// A flag or a role that says whether the author is a maintainer.
    Maintainer,
    Date,
    Site,
    Url,
    Complete,
    ReplyCount,
    AcceptedPost,
    AcceptedId,
    IsAccepted,
    Cause,
    /// The name of a cause that is given as a number.
    CauseName,
    Status,
    /// Status labels, or a help desk's ticket states.
    StatusOrState,
    Fix,
    Gpu,
    State,
    ClosedAt,
    Tags,
    Category,
}

impl Role {
    pub const COUNT: usize = Self::Category as usize + 1;

    pub fn usual_names(self) -> impl Iterator<Item = &'static str> {
        NAMES
            .iter()
            .filter(move |(role, _)| *role == self)
            .flat_map(|(_, names)| *names)
            .flat_map(|names| names.split(' '))
    }
}

/// Names that mean a post's text wherever they stand.
pub(super) const TEXT_NAMES: &str = "text body content posttext postbody postcontent questionbody questiontext issuebody \
    cooked raw question post selftext bodytext";
/// Names that mean it in a table, but that all sorts of JSON use.
pub(super) const LOOSE_TEXT_NAMES: &str = "message description comment commentbody commenttext bodymarkdown bodyhtml \
    errormessage error traceback log issue";
/// Names that mean it inside a list of replies.
pub(super) const REPLY_TEXT_NAMES: &str = "answer answerbody answertext reply replytext response note notes \
    utterance msg markdown plainbody html htmlbody";

/// Names that surely mean a label, and not what a tracker calls its labels.
pub(super) const LABEL_NAMES: &str = "cause label rootcause class";
const OTHER_CAUSE_NAMES: &str = "labelscause labels category categories classes cats intent labelid classid labeltext \
    labelname classname categoryname";

/// Unlike `parent_id`, these may also hold an address or a name.
pub(super) const LOOSE_PARENT_NAMES: &str = "parent replyto replytoid replytomessageid replytopostid inreplyto \
    inreplytoid inreplytotweetid inreplytostatusid rootid";
/// These are a row's own id where other rows may point to it.
pub(super) const POST_ID_NAMES: &str = "messageid commentid answerid tweetid";

/// Each role's usual names, likeliest first, as [`key`] gives them.
pub(super) const NAMES: &[(Role, &[&str])] = &[
    (Role::Posts, &["posts"]),
    (Role::Text, &[TEXT_NAMES, LOOSE_TEXT_NAMES]),
    (Role::Title, &["title threadtitle topictitle questiontitle issuetitle subject"]),
    (
        Role::Thread,
        &["threadid topicid conversationid discussionid issuenumber issuekey issueid questionid ticketid thread"],
    ),
    (Role::Id, &["id postid"]),
    (Role::Number, &["postnumber postno postnum number position post"]),
    (
        Role::Author,
        &[
            "author username user login authorname poster ownerdisplayname authorid userid owneruserid",
            "userlogin authorlogin issueauthor issueuser questionauthor reporter requester requesterid creator createdby sender speaker from by",
        ],
    ),
    (Role::Maintainer, &["maintainer ismaintainer authorassociation authorrole userrole role staff isstaff moderator"]),
    (
        Role::Date,
        &[
            "createdat creationdate created date timestamp postedat datetime createdutc createdon createddate",
            "issuecreatedat",
        ],
    ),
    (Role::Site, &["site"]),
    (Role::Url, &["url htmlurl weburl threadurl topicurl link"]),
    (Role::Complete, &["complete"]),
    (Role::AcceptedPost, &["acceptedpost"]),
    (Role::AcceptedId, &["acceptedanswerid"]),
    (Role::IsAccepted, &["isaccepted accepted acceptedanswer isacceptedanswer issolution isanswer"]),
    (Role::Cause, &[LABEL_NAMES, OTHER_CAUSE_NAMES]),
    (Role::Parent, &["parentid parentpostid parentcommentid parentmessageid"]),
    (Role::Status, &["statuslabel labelsstatus"]),
    (Role::StatusOrState, &["status"]),
    (Role::Fix, &["fix fixpost labelsfix"]),
    (Role::Gpu, &["gpu"]),
    (Role::ClosedAt, &["closedat closeddate solvedat"]),
    (Role::Tags, &["tags"]),
];

pub(super) fn is_among(name: &str, names: &str) -> bool {
    has_word(names, &key(name))
}

/// `Thread ID`, `thread_id` and `threadId` are one name.
pub(super) fn key(name: &str) -> String {
    name.chars().filter(|c| !c.is_whitespace() && !"_-.*`\u{feff}".contains(*c)).flat_map(char::to_lowercase).collect()
}
