//! A small sales org to try things on.

use chrono::TimeDelta;
use serde_json::json;

use crate::{Object, Org};

const ACCOUNTS: usize = 500;
const CITIES: [&str; 5] = ["Köln", "São Paulo", "東京", "Nairobi", "St. John's"];
const STAGES: [&str; 4] = ["Prospecting", "Proposal", "Closed Won", "Closed Lost"];

/// Fills the org with accounts, their contacts and opportunities, and a few log-ins.
pub fn fill(org: &mut Org) {
    org.add(Object::new("Account", "001", "Name BillingCity BillingAddress:address AnnualRevenue:currency"));
    org.add(Object::new("Contact", "003", "AccountId:reference LastName Email:email"));
    let opportunity =
        "AccountId:reference Name StageName:picklist Amount:currency CloseDate:date =DaysOpen__c:double";
    org.add(Object::new("Opportunity", "006", opportunity));
    org.add(Object::bare("LoginHistory", "0Ya", "Id:id LoginTime:datetime Status").not_replicateable());
    org.add(
        Object::bare("UserPermissionAccess", "0up", "PermissionsViewAllData:boolean").not_replicateable(),
    );
    org.insert("UserPermissionAccess", json!({"PermissionsViewAllData": true}));
    org.advance(TimeDelta::hours(-(ACCOUNTS as i64)));
    for number in 0..ACCOUNTS {
        add_customer(org, number);
        org.advance(TimeDelta::hours(1));
    }
    org.insert("LoginHistory", json!({"LoginTime": org.now(), "Status": "Success"}));
}

/// Some business: a new customer, an opportunity won and a contact deleted.
pub fn change(org: &mut Org, round: usize) {
    add_customer(org, ACCOUNTS + round);
    let nth = |org: &mut Org, object| org.object(object).rows.keys().nth(round).cloned().unwrap_or_default();
    let (opportunity, contact) = (nth(org, "Opportunity"), nth(org, "Contact"));
    org.update("Opportunity", &opportunity, json!({"StageName": "Closed Won"}));
    org.delete("Contact", &contact);
}

fn add_customer(org: &mut Org, number: usize) {
    let (name, city) = (format!("Customer {number}"), CITIES[number % CITIES.len()]);
    let account = json!({"Name": name, "BillingCity": city, "BillingAddress": {"city": city}, "AnnualRevenue": number * 250_000});
    let account = org.insert("Account", account);
    for role in ["Buyer", "Engineer"] {
        let email = format!("{}{number}@example.com", role.to_lowercase());
        org.insert(
            "Contact",
            json!({"AccountId": account, "LastName": format!("{role} {number}"), "Email": email}),
        );
    }
    let opportunity = json!({
        "AccountId": account,
        "Name": format!("{name} renewal"),
        "StageName": STAGES[number % STAGES.len()],
        "Amount": format!("{}.125", 1000 + number * 37),
        "CloseDate": org.now().date_naive() + TimeDelta::days(90),
        "DaysOpen__c": number % 90,
    });
    org.insert("Opportunity", opportunity);
}
