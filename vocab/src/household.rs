//! The facet registry, the recipient roles and the incident categories of the household profile.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::{Deserialize, de::DeserializeOwned};

static FACETS: LazyLock<Facets> = LazyLock::new(|| load(include_str!("../facets.json")));
static INCIDENTS: LazyLock<Incidents> = LazyLock::new(|| load(include_str!("../incidents.json")));

/// One sort of fact about a home.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct FacetType {
    pub id: String,
    pub label: Label,
    pub family: String,
    /// The lowest class that a facet of this type may have.
    pub privacy: Privacy,
    pub travel: Travel,
    pub sources: Vec<SourceKind>,
    pub safety_use: SafetyUse,
    pub derives_to: Vec<ConstraintType>,
    /// An example of a value, as JSON.
    pub value_hint: String,
}

#[derive(Deserialize)]
pub struct IncidentCategory {
    pub id: String,
    pub label: Label,
}

#[derive(Deserialize)]
pub struct Label {
    pub en: String,
    pub ar: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Facets {
    recipient_roles: BTreeMap<RecipientRole, Vec<ConstraintType>>,
    entries: Vec<FacetType>,
}

#[derive(Default, Deserialize)]
struct Incidents {
    entries: Vec<IncidentCategory>,
}

keyword! {
    /// In rising order.
    pub enum Privacy {
        Public = "public",
        Household = "household",
        Sensitive = "sensitive",
        Secret = "secret",
    }
}

keyword! {
    pub enum Travel {
        Never = "never",
        Derived = "derived",
        Consented = "consented",
    }
}

keyword! {
    pub enum SourceKind {
        Declared = "declared",
        Observed = "observed",
        Reported = "reported",
        Inferred = "inferred",
    }
}

keyword! {
    pub enum SafetyUse {
        Allowed = "allowed",
        Never = "never",
    }
}

keyword! {
    pub enum RecipientRole {
        Grocer = "grocer",
        Delivery = "delivery",
        Planner = "planner",
        DeviceMaker = "device_maker",
        Program = "program",
        Dataset = "dataset",
        Insurer = "insurer",
        OtherRobot = "other_robot",
    }
}

keyword! {
    pub enum ConstraintType {
        AccessPoint = "access_point",
        AllergenBlock = "allergen_block",
        AvoidIngredient = "avoid_ingredient",
        BudgetCap = "budget_cap",
        CautionLevel = "caution_level",
        ChildSafeZones = "child_safe_zones",
        CuisinePreference = "cuisine_preference",
        DeliveryWindow = "delivery_window",
        DeviceFaultSummary = "device_fault_summary",
        DietRule = "diet_rule",
        EquipmentAvailable = "equipment_available",
        HeatSources = "heat_sources",
        LabelingRequired = "labeling_required",
        NoMovementZone = "no_movement_zone",
        PackagingPreference = "packaging_preference",
        PetSafeStorage = "pet_safe_storage",
        PortionCount = "portion_count",
        PresenceRequired = "presence_required",
        QuietHours = "quiet_hours",
        RobotRuntimeMinutes = "robot_runtime_minutes",
        ServeWindow = "serve_window",
        ServingForm = "serving_form",
        SpiceLevel = "spice_level",
        TextureLevel = "texture_level",
    }
}

impl FacetType {
    pub fn all() -> &'static [Self] {
        &FACETS.entries
    }

    pub fn named(id: &str) -> Option<&'static Self> {
        Self::all().iter().find(|entry| entry.id == id)
    }

    pub fn is_family(name: &str) -> bool {
        Self::all().iter().any(|entry| entry.family == name)
    }

    /// Its id without the prefix that all share.
    pub fn name(&self) -> &str {
        self.id.trim_start_matches("cw.facet.")
    }

    /// Children, absences and behaviour: what is derived from these goes only to a recipient in the home.
    pub fn stays_home(&self) -> bool {
        self.family == "household.behavior"
            || matches!(self.name(), "household.people.children" | "household.people.schedule")
    }
}

impl IncidentCategory {
    pub fn all() -> &'static [Self] {
        &INCIDENTS.entries
    }
}

impl RecipientRole {
    /// The only types that it may be given.
    pub fn types(self) -> &'static [ConstraintType] {
        FACETS.recipient_roles.get(&self).map_or(&[], Vec::as_slice)
    }
}

/// A file that did not load would leave every facet unknown, and so withheld. A test rules that out.
fn load<T: DeserializeOwned + Default>(text: &str) -> T {
    serde_json::from_str(text).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_files_load_and_every_constraint_type_has_a_facet_and_a_role() {
        assert_eq!((FacetType::all().len(), IncidentCategory::all().len()), (139, 47));
        for wanted in ConstraintType::ALL {
            assert!(FacetType::all().iter().any(|entry| entry.derives_to.contains(wanted)), "{wanted}");
            assert!(RecipientRole::ALL.iter().any(|role| role.types().contains(wanted)), "{wanted}");
        }
    }
}
