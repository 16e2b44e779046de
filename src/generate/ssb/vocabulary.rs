//! The values that the specification gives for text columns.

/// Each nation and its region.
pub(super) const NATIONS: [(&str, &str); 25] = [
    ("ALGERIA", "AFRICA"),
    ("ARGENTINA", "AMERICA"),
    ("BRAZIL", "AMERICA"),
    ("CANADA", "AMERICA"),
    ("EGYPT", "MIDDLE EAST"),
    ("ETHIOPIA", "AFRICA"),
    ("FRANCE", "EUROPE"),
    ("GERMANY", "EUROPE"),
    ("INDIA", "ASIA"),
    ("INDONESIA", "ASIA"),
    ("IRAN", "MIDDLE EAST"),
    ("IRAQ", "MIDDLE EAST"),
    ("JAPAN", "ASIA"),
    ("JORDAN", "MIDDLE EAST"),
    ("KENYA", "AFRICA"),
    ("MOROCCO", "AFRICA"),
    ("MOZAMBIQUE", "AFRICA"),
    ("PERU", "AMERICA"),
    ("CHINA", "ASIA"),
    ("ROMANIA", "EUROPE"),
    ("SAUDI ARABIA", "MIDDLE EAST"),
    ("VIETNAM", "ASIA"),
    ("RUSSIA", "EUROPE"),
    ("UNITED KINGDOM", "EUROPE"),
    ("UNITED STATES", "AMERICA"),
];

pub(super) const MARKET_SEGMENTS: [&str; 5] = [
    "AUTOMOBILE",
    "BUILDING",
    "FURNITURE",
    "HOUSEHOLD",
    "MACHINERY",
];

pub(super) const PRIORITIES: [&str; 5] =
    ["1-URGENT", "2-HIGH", "3-MEDIUM", "4-NOT SPECIFIED", "5-LOW"];

pub(super) const SHIP_MODES: [&str; 7] = ["AIR", "FOB", "MAIL", "RAIL", "REG AIR", "SHIP", "TRUCK"];

/// A part's type is a word from each list.
pub(super) const TYPES: [&[&str]; 3] = [
    &["ECONOMY", "LARGE", "MEDIUM", "PROMO", "SMALL", "STANDARD"],
    &["ANODIZED", "BRUSHED", "BURNISHED", "PLATED", "POLISHED"],
    &["BRASS", "COPPER", "NICKEL", "STEEL", "TIN"],
];

/// A part's container is a word from each list.
pub(super) const CONTAINERS: [&[&str]; 2] = [
    &["JUMBO", "LG", "MED", "SM", "WRAP"],
    &["BAG", "BOX", "CAN", "CASE", "DRUM", "JAR", "PACK", "PKG"],
];

pub(super) const COLORS: &str = "almond antique aquamarine azure beige bisque black blanched blue \
    blush brown burlywood burnished chartreuse chiffon chocolate coral cornflower cornsilk cream \
    cyan dark deep dim dodger drab firebrick floral forest frosted gainsboro ghost goldenrod green \
    grey honeydew hot indian ivory khaki lace lavender lawn lemon light lime linen magenta maroon \
    medium metallic midnight mint misty moccasin navajo navy olive orange orchid pale papaya peach \
    peru pink plum powder puff purple red rose rosy royal saddle salmon sandy seashell sienna sky \
    slate smoke snow spring steel tan thistle tomato turquoise violet wheat white yellow";
