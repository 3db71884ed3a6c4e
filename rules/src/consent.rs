//! Whether an exchange may happen at all, and what a subject has agreed to uncover in it.

use jiff::Timestamp;
use maskgate_schemas::{Action, Basis, GrantId, GrantTerms, Pseudonym, Purpose, RecipientName, RoleName};
use maskgate_vocab::{Kind, Topic, Topics};

use crate::{Decision, KnownValues};

/// The terms on which one recipient may be sent anything.
#[derive(Debug, Clone)]
pub struct Consent {
    pub recipient: RecipientName,
    pub role: Option<RoleName>,
    pub purposes: Vec<Purpose>,
    /// Nothing leaves, even masked, without a named subject and a live grant.
    pub required: bool,
    /// The only kinds that a grant can uncover.
    pub accepts: Vec<Kind>,
    /// The accepted kinds that are of no use when masked.
    pub needs: Vec<Kind>,
    /// Acts as a standing grant from every registered subject.
    pub basis: Option<Basis>,
}

/// The subject whom an exchange names.
pub struct Subject {
    pub pseudonym: Pseudonym,
    pub is_registered: bool,
    pub values: KnownValues,
    /// The grants that have not been withdrawn.
    pub grants: Vec<GrantTerms>,
}

/// Proof that consent allows an exchange. Only [`Consent::admit`] makes one.
pub struct Permit {
    subject: Option<Pseudonym>,
    uncovers: Vec<(Kind, Authority)>,
    /// Those that a grant lets the recipient remember.
    pub topics: Topics,
}

/// Why a value may leave in clear.
#[derive(Clone)]
pub(crate) enum Authority {
    Grant(GrantId),
    Basis(Basis),
    /// It goes back to the recipient that it came from.
    Source,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Denial {
    NoSubject,
    /// The exchange needs a grant, for these kinds if there are any.
    NoGrant(Vec<Kind>),
    /// No grant is required, but without one these kinds would be masked.
    Needs(Vec<Kind>),
    /// A grant covers this kind, but not this value of it.
    Unregistered(Kind),
}

impl Consent {
    /// The declared purpose that an exchange serves. It need not name one where there is only one.
    pub fn purpose(&self, named: Option<&[u8]>) -> Option<&Purpose> {
        match (named, self.purposes.as_slice()) {
            (None, [only]) => Some(only),
            (named, purposes) => purposes.iter().find(|purpose| Some(purpose.as_str().as_bytes()) == named),
        }
    }

    pub fn admit(
        &self,
        purpose: &Purpose,
        subject: Option<&Subject>,
        now: Timestamp,
    ) -> Result<Permit, Denial> {
        let Some(subject) = subject else {
            return if self.required { Err(Denial::NoSubject) } else { Ok(Permit::for_nobody()) };
        };
        let applies = |grant: &&GrantTerms| {
            grant.purpose == *purpose
                && grant.is_live(now)
                && grant.reaches(&self.recipient, self.role.as_ref())
        };
        let grants: Vec<_> = subject.grants.iter().filter(applies).collect();
        let basis = self.basis.as_ref().filter(|_| subject.is_registered);
        if self.required && grants.is_empty() && basis.is_none() {
            return Err(Denial::NoGrant(
                if self.needs.is_empty() { &self.accepts } else { &self.needs }.clone(),
            ));
        }
        let authority = |kind: &Kind| {
            let grant = grants.iter().find(|grant| grant.kinds.contains(kind));
            grant
                .map(|grant| Authority::Grant(grant.id.clone()))
                .or_else(|| basis.cloned().map(Authority::Basis))
        };
        let accepted = self.accepts.iter().filter(|&&kind| kind != "secret");
        let uncovers = accepted.filter_map(|kind| Some((*kind, authority(kind)?))).collect();
        let granted = grants.iter().flat_map(|grant| &grant.kinds);
        let topics = granted.filter_map(|kind| Topic::named(kind.as_str())).collect();
        Ok(Permit { subject: Some(subject.pseudonym.clone()), uncovers, topics })
    }

    /// Fails if `decision` masks what the recipient needs in clear.
    pub fn check_needs(&self, decision: &Decision, permit: &Permit) -> Result<(), Denial> {
        let is_masked = |kind: &&Kind| {
            decision.replacements().iter().any(|one| one.kind == **kind && one.action != Action::Clear)
        };
        let is_granted = |kind: &&Kind| permit.uncovers(**kind, permit.subject.as_ref());
        let mut masked = self.needs.iter().filter(is_masked).peekable();
        match (masked.peek().is_some(), masked.find(is_granted)) {
            (false, _) => Ok(()),
            (true, Some(&kind)) => Err(Denial::Unregistered(kind)),
            (true, None) if permit.subject.is_none() => Err(Denial::NoSubject),
            (true, None) => {
                Err(Denial::Needs(self.needs.iter().filter(|kind| !is_granted(kind)).copied().collect()))
            }
        }
    }
}

impl Permit {
    /// A permit that uncovers nothing, for text that goes to no recipient.
    pub fn for_nobody() -> Self {
        Self::uncovering_nothing(None)
    }

    /// For a private conversation, and for an exchange that is only observed or forecast though it was denied.
    pub fn uncovering_nothing(subject: Option<&Subject>) -> Self {
        let subject = subject.map(|subject| subject.pseudonym.clone());
        Self { subject, uncovers: Vec::new(), topics: Topics::default() }
    }

    pub fn uncovers(&self, kind: Kind, owner: Option<&Pseudonym>) -> bool {
        self.authority(kind, owner).is_some()
    }

    /// One subject's consent uncovers only what is registered as theirs.
    pub(crate) fn authority(&self, kind: Kind, owner: Option<&Pseudonym>) -> Option<&Authority> {
        let is_own = owner.is_some() && owner == self.subject.as_ref();
        self.uncovers
            .iter()
            .find(|(uncovered, _)| is_own && *uncovered == kind)
            .map(|(_, authority)| authority)
    }
}
