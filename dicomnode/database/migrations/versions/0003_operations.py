"""Retention, chosen series and models, shadow runs, storage commitment, several hosts, an append-only audit."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_REFUSAL = "'the audit trail is append-only'"


def upgrade() -> None:
    op.add_column("cases", sa.Column("images_deleted_at", sa.DateTime(), nullable=True))
    op.add_column("instances", sa.Column("kept", sa.Boolean(), nullable=False, server_default=sa.true()))
    op.add_column("runs", sa.Column("chosen_series", sa.Text(), nullable=True))
    op.add_column("runs", sa.Column("chosen_model", sa.Text(), nullable=True))
    op.add_column("runs", sa.Column("shadow", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("runs", sa.Column("worker", sa.Text(), nullable=True))
    op.add_column("deliveries", sa.Column("transaction_root", sa.Text(), nullable=True))
    op.add_column("deliveries", sa.Column("committed", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_index(op.f("ix_deliveries_transaction_root"), "deliveries", ["transaction_root"], unique=False)
    op.create_table(
        "shared_values",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_shared_values")),
    )
    if op.get_bind().dialect.name == "sqlite":
        for change in ("update", "delete"):
            op.execute(
                f"CREATE TRIGGER audit_no_{change} BEFORE {change} ON audit_entries "
                f"BEGIN SELECT RAISE(ABORT, {_REFUSAL}); END"
            )
    else:
        op.execute(
            "CREATE FUNCTION refuse_audit_change() RETURNS trigger LANGUAGE plpgsql "
            f"AS $$ BEGIN RAISE EXCEPTION {_REFUSAL}; END $$"
        )
        op.execute(
            "CREATE TRIGGER audit_no_change BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_entries "
            "EXECUTE FUNCTION refuse_audit_change()"
        )
