create sequence versions;

create table marks (
    topic   bytea not null,
    cluster bytea not null,
    start   bigint not null,
    version bigint not null,
    primary key (topic, cluster, start)
);

create table derived (
    cluster bytea not null,
    kind    bytea not null,
    start   bigint not null,
    until   bigint not null,
    -- The parts, in the order of their keys.
    keys    bytea[] not null,
    parts   bytea[] not null,
    primary key (cluster, kind, start)
);
create index on derived (cluster, start);
