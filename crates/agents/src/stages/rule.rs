//! Which stage the main conversation is in, and which stage a subagent gets.
//!
//! A skill has a start and no end, so the rule keeps the chain of skills that led to the one in force. It goes
//! back along that chain when the agent uses an earlier skill's own files, or does work that the skill in
//! force does not ask for.

use flow_bench_protocol::job::pack::plain_name;
use flow_bench_protocol::stored::stages::DIRECT;

use super::library::{Library, SkillFile};
use super::wording::{Mention, REVIEW, SkillRole, only_looks, role};
use crate::cli::deed::{Deed, Delegation, WorkKind};

/// A long session forgets the skills before these.
const LONGEST_CHAIN: usize = 8;

#[derive(Default)]
pub struct StageRule {
    pub library: Library,
    command: Option<String>,
    /// A command was typed, and no skill has loaded since. One of the CLI's own commands never loads any.
    awaits_command: bool,
    /// The skill in force is the last.
    chain: Vec<Frame>,
    /// The reviewer's template that the agent read last, until it starts a subagent.
    template_at_hand: Option<SkillFile>,
}

struct Frame {
    skill: String,
    /// How the skill before it in the chain came to load it.
    link: Link,
    has_called_a_tool: bool,
    /// The skill has written a file, started a subagent or had a reply.
    has_worked: bool,
    /// The skill has loaded or worked since the user last spoke.
    is_active: bool,
    /// How often the user has spoken while it was in force.
    replies: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Link {
    /// The caller's text goes on after it.
    OnTheWay,
    /// The caller names it early and had done nothing yet: set-up, unless it turns into a conversation.
    Early,
    /// The caller's text does not settle it.
    Unclear,
    /// The caller had done its work, and its text ends by naming this one.
    ForGood,
}

impl StageRule {
    pub fn new(library: Library) -> Self {
        Self { library, ..Self::default() }
    }

    pub fn begin_step(&mut self, command: Option<&str>) {
        self.command = command.map(|command| plain_name(command).to_owned());
        self.awaits_command = command.is_some();
    }

    /// The user has spoken.
    pub fn begin_turn(&mut self) {
        if let Some(frame) = self.chain.last_mut() {
            frame.replies = frame.replies.saturating_add(1);
            frame.has_worked = true;
            frame.is_active = false;
        }
    }

    /// The stage of the main conversation. Within a typed step only a review is a stage of its own.
    pub fn current(&self) -> &str {
        let in_force = self.chain.last().map(|frame| frame.skill.as_str());
        match (self.command.as_deref(), in_force) {
            (Some(command), Some(skill))
                if !self.awaits_command
                    && self.library.is_review(skill)
                    && !self.library.is_review(command) =>
            {
                skill
            }
            (command, in_force) => command.or(in_force).unwrap_or(DIRECT),
        }
    }

    /// Whether the next response may turn out to be an earlier stage's.
    pub fn may_return(&self) -> bool {
        self.command.as_deref() != Some(self.current())
            && self.chain.len() > 1
            && self.chain.last().is_some_and(|frame| frame.link != Link::ForGood)
    }

    /// The main conversation has loaded a skill.
    pub fn loaded(&mut self, skill: &str) {
        self.library.add_skill(skill, "");
        if std::mem::take(&mut self.awaits_command) {
            self.chain = Vec::from_iter(self.command.as_deref().map(|it| Frame::new(it, Link::ForGood)));
        }
        if let Some(place) = self.chain.iter().position(|frame| frame.skill == skill) {
            return self.return_to(place);
        }
        // A skill that was called on the way is over when its caller's next skill loads.
        let first_open = self.chain.iter().rposition(|frame| frame.link == Link::ForGood).unwrap_or(0);
        let names_it = |frame: &Frame| self.mention(frame, skill).is_some();
        if let Some(caller) = self.chain[first_open..].iter().rposition(names_it) {
            self.chain.truncate(first_open + caller + 1);
        }
        let frame = self.frame_for(skill);
        self.chain.push(frame);
        if self.chain.len() > LONGEST_CHAIN {
            self.chain.remove(0);
        }
    }

    /// A response of the main conversation has called a tool. That response belongs to the stage that is
    /// current afterwards.
    pub fn acted(&mut self, deed: &Deed) {
        let files: Vec<SkillFile> = deed.paths.iter().filter_map(|path| self.library.file_at(path)).collect();
        if let Some(file) = files.iter().rfind(|file| self.library.role_of(file) == Some(SkillRole::Reviewer))
        {
            self.template_at_hand = Some(file.clone());
        }
        if self.awaits_command {
            return;
        }
        let template = deed.delegation.as_ref().and_then(|it| self.library.template_of(it));
        let owner = files.iter().chain(&template).filter_map(|file| self.owner_of(file)).max();
        match owner.or_else(|| deed.paths.iter().find_map(|path| self.namer_of(path))) {
            Some(owner) => self.used_files_of(owner),
            None => {
                if let Some(caller) = self.work_of(deed).and_then(|work| self.caller_for(work)) {
                    self.return_to(caller);
                }
            }
        }
        if let Some(frame) = self.chain.last_mut() {
            frame.has_called_a_tool = true;
            if deed.work >= Some(WorkKind::Document) {
                frame.has_worked = true;
                frame.is_active = true;
            }
        }
    }

    /// The stage of a subagent that a request of the stage `starter` starts.
    pub fn delegated(&mut self, starter: &str, delegation: &Delegation) -> String {
        let at_hand = self.template_at_hand.take();
        let said = role(&delegation.agent_type).or_else(|| role(&delegation.description));
        let said = said.or_else(|| role(delegation.prompt.split(['.', '\n']).next()?));
        // An agent may put a template into its own words, and some CLIs encrypt the prompt.
        let template =
            self.library.template_of(delegation).or(at_hand.filter(|_| said == Some(SkillRole::Reviewer)));
        let speaks_of_review =
            |frame: &Frame| self.library.wording(&frame.skill).is_some_and(|text| text.contains(REVIEW));
        let role = match &template {
            Some(template) => self.library.role_of(template).or(said),
            None if self.chain.iter().any(speaks_of_review) => said,
            None => role(&delegation.agent_type),
        };
        let is_reviewer = role == Some(SkillRole::Reviewer);
        let stage = match &template {
            Some(template) if self.command.is_none() || is_reviewer => &template.skill,
            _ => starter,
        };
        if !is_reviewer {
            stage.into()
        } else if self.library.is_review(starter) {
            starter.into()
        } else if self.library.is_review(stage) {
            stage.into()
        } else {
            format!("{stage}/{REVIEW}")
        }
    }

    fn mention(&self, caller: &Frame, skill: &str) -> Option<Mention> {
        self.library.wording(&caller.skill)?.mention_of(skill)
    }

    fn frame_for(&self, skill: &str) -> Frame {
        let Some(caller) = self.chain.last() else { return Frame::new(skill, Link::ForGood) };
        if self.command.is_some() && self.library.is_review(skill) {
            return Frame::new(skill, Link::OnTheWay);
        }
        match self.mention(caller, skill) {
            Some(Mention::BeforeMoreWork) => Frame::new(skill, Link::OnTheWay),
            Some(Mention::Early) if !caller.has_worked => Frame::new(skill, Link::Early),
            Some(Mention::Late) if caller.has_worked => Frame::new(skill, Link::ForGood),
            // A skill that loads in answer to the user is the user's choice, which counts as a reply.
            _ => Frame { replies: u32::from(!caller.is_active), ..Frame::new(skill, Link::Unclear) },
        }
    }

    /// The place in the chain of the skill that has this file. A file that the skill in force borrows by name
    /// counts as its own.
    fn owner_of(&self, file: &SkillFile) -> Option<usize> {
        let last = self.chain.len().checked_sub(1)?;
        if self.names(last, &format!("{}/{}", file.skill, file.path)) {
            return Some(last);
        }
        self.chain.iter().position(|frame| frame.skill == file.skill)
    }

    /// The same for a script or template outside the skills' folders: the last skill whose text names it.
    fn namer_of(&self, path: &str) -> Option<usize> {
        let mut parts = path.rsplit('/');
        let (file, folder) = (parts.next()?, parts.next()?);
        if file.is_empty() || file.eq_ignore_ascii_case("SKILL.md") {
            return None;
        }
        (0..self.chain.len()).rfind(|&place| self.names(place, &format!("{folder}/{file}")))
    }

    fn names(&self, place: usize, path: &str) -> bool {
        self.library.wording(&self.chain[place].skill).is_some_and(|text| text.contains(path))
    }

    /// A skill that has handed over may still be cleared up after, as by stopping its server. So its files
    /// must be used a second time before it is in force again.
    fn used_files_of(&mut self, owner: usize) {
        let mut had_handed_over = false;
        for frame in self.chain[owner + 1..].iter_mut().filter(|frame| frame.link == Link::ForGood) {
            frame.link = Link::Unclear;
            frame.replies = frame.replies.max(1);
            had_handed_over = true;
        }
        if !had_handed_over {
            self.return_to(owner);
        }
    }

    fn work_of(&self, deed: &Deed) -> Option<WorkKind> {
        let is_in_review = self.chain.last().is_some_and(|frame| self.library.is_review(&frame.skill));
        match &deed.delegation {
            // A review starts subagents too, but none that builds.
            Some(delegation) if is_in_review && role(&delegation.description) == Some(SkillRole::Builder) => {
                Some(WorkKind::Code)
            }
            // Any skill may have the code searched.
            Some(delegation) if only_looks(&delegation.agent_type) || only_looks(&delegation.description) => {
                None
            }
            _ => deed.work,
        }
    }

    /// The place in the chain to go back to, if the skill in force does not ask for this work.
    fn caller_for(&self, work: WorkKind) -> Option<usize> {
        let last = self.chain.last()?;
        let is_its_own = match work {
            // Any skill may commit what it has made, but a review makes nothing.
            WorkKind::Commit => !self.library.is_review(&last.skill),
            WorkKind::Delegate => self.library.is_review(&last.skill),
            // A list that is written at once is of the skill's own steps.
            WorkKind::Track => !last.has_called_a_tool,
            WorkKind::Document | WorkKind::Code => false,
        };
        // A skill whose text is not known may ask for anything.
        if is_its_own || self.asks_for(last, work) != Some(false) {
            return None;
        }
        for (place, frame) in self.chain.iter().enumerate().skip(1).rev() {
            let caller_asks_for = |work| self.asks_for(&self.chain[place - 1], work) == Some(true);
            let returns = match frame.link {
                Link::OnTheWay => true,
                // A skill that only points to others names them early too, and orders no work itself.
                Link::Early if frame.replies < 2 => work == WorkKind::Code || caller_asks_for(WorkKind::Code),
                Link::Unclear if frame.replies == 0 => match work {
                    WorkKind::Code | WorkKind::Commit => caller_asks_for(WorkKind::Code),
                    WorkKind::Delegate => {
                        caller_asks_for(WorkKind::Delegate) && caller_asks_for(WorkKind::Code)
                    }
                    // Nearly every text speaks of writing something down.
                    WorkKind::Document | WorkKind::Track => false,
                },
                Link::Early | Link::Unclear | Link::ForGood => return None,
            };
            if returns {
                return Some(place - 1);
            }
        }
        None
    }

    fn asks_for(&self, frame: &Frame, work: WorkKind) -> Option<bool> {
        let text = self.library.wording(&frame.skill).filter(|text| text.bytes() > 0)?;
        Some(text.asks_for(work))
    }

    fn return_to(&mut self, place: usize) {
        self.chain.truncate(place + 1);
        self.chain[place].is_active = true;
    }
}

impl Frame {
    fn new(skill: &str, link: Link) -> Self {
        Self {
            skill: skill.into(),
            link,
            has_called_a_tool: false,
            has_worked: false,
            is_active: true,
            replies: 0,
        }
    }
}
