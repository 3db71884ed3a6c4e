//! The pages. They name no subject and show no value, since a link may reach the wrong person.

use axum::{
    http::StatusCode,
    response::{self, IntoResponse, Response},
};
use jiff::Timestamp;
use maskgate_schemas::Grant;
use maskgate_store::Matter;
use maud::{DOCTYPE, Html, html};

use super::words::Terms;
use crate::policy::Policy;

pub const STYLE_NAME: &str = "style.css";

pub struct View {
    status: StatusCode,
    title: &'static str,
    content: Html,
}

pub fn of(policy: &Policy, matter: &Matter) -> View {
    let (title, content) = match matter {
        Matter::Hold(hold) => {
            let terms = Terms::asked(policy, &hold.ask);
            let content = html! {
                p { (terms.request()) }
                (table(&terms))
                form method="post" {
                    button name="choice" value="agree" { "I agree" }
                    button name="choice" value="refuse" { "I refuse" }
                }
            };
            ("May we share your details?", content)
        }
        Matter::Grant(Grant { withdrawn_at: Some(_), .. }) => return withdrawn(),
        Matter::Grant(Grant { terms, .. }) if terms.expires_at.is_some_and(|end| end <= Timestamp::now()) => {
            return notice(StatusCode::OK, "Your agreement has ended", "Nothing more is shared under it.");
        }
        Matter::Grant(grant) => {
            let content = html! {
                (table(&Terms::granted(policy, &grant.terms)))
                p { "Keep this page's address if you may want to withdraw later. Withdrawing stops further sharing at once." }
                form method="post" { button name="choice" value="withdraw" { "Withdraw my agreement" } }
            };
            ("You have agreed", content)
        }
    };
    let content = html! {
        (content)
        @if let Some(controller) = &policy.controller {
            footer { (controller.name) ", " (controller.address) ". Questions: " (controller.contact) }
        }
    };
    View { status: StatusCode::OK, title, content }
}

pub fn refused() -> View {
    notice(StatusCode::OK, "You have refused", "Your details will not be shared for this.")
}

pub fn withdrawn() -> View {
    notice(StatusCode::OK, "Your agreement is withdrawn", "Nothing more is shared under it.")
}

pub fn gone() -> View {
    notice(
        StatusCode::GONE,
        "This link no longer works",
        "It has been used or has expired. Ask whoever sent it for a new one.",
    )
}

pub fn unclear() -> View {
    notice(StatusCode::BAD_REQUEST, "Nothing was changed", "Go back, and press one of the buttons.")
}

pub fn notice(status: StatusCode, title: &'static str, text: &str) -> View {
    View { status, title, content: html! { p { (text) } } }
}

fn table(terms: &Terms) -> Html {
    html! { dl { @for (label, text) in terms.rows() { dt { (label) } dd { (text) } } } }
}

impl IntoResponse for View {
    fn into_response(self) -> Response {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) }
                    link rel="stylesheet" href=(STYLE_NAME);
                }
                body { main { h1 { (self.title) } (self.content) } }
            }
        };
        (self.status, response::Html(page.into_string())).into_response()
    }
}
