import django.db.models.functions.text
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='Sighting',
            fields=[
                ('fingerprint', models.CharField(max_length=64, primary_key=True, serialize=False)),
                ('checked', models.DateTimeField()),
                ('status', models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name='Deployable',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(help_text='What agents and people call it, such as billing-api.', max_length=100)),
                ('organization', models.CharField(blank=True, help_text='A name or an address. Needed only where several are configured.', max_length=300)),
                ('project', models.CharField(blank=True, help_text="Empty means the profile's default project.", max_length=300)),
                ('release_definition', models.CharField(blank=True, help_text='The classic release pipeline that ships it, by name or id.', max_length=300)),
                ('pipeline', models.CharField(blank=True, help_text='Or the YAML or build pipeline that ships it, by name or id.', max_length=300)),
                ('environment', models.CharField(blank=True, help_text="The release's stage, or the environment that the pipeline deploys to.", max_length=300)),
                ('branch', models.CharField(blank=True, help_text='For a pipeline: the branch that it ships from.', max_length=300)),
                ('paths', models.TextField(blank=True, help_text="One a line. Empty means the build's own mappings.", max_length=4000, verbose_name='TFVC paths')),
                ('note', models.CharField(blank=True, max_length=500)),
            ],
            options={
                'ordering': [django.db.models.functions.text.Lower('name')],
                'constraints': [models.UniqueConstraint(django.db.models.functions.text.Lower('name'), name='one_deployable_per_name', violation_error_message='Another deployable has this name.')],
            },
        ),
    ]
