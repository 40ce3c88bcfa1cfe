#include "model/setting.h"

#include "base/text.h"

static struct setting *find(const setting_list *list, const char *name)
{
    FOR_EACH (setting, *list)
        if (equal(setting->name, name))
            return setting;
    return NULL;
}

void settings_put(setting_list *list, const char *name, const char *value)
{
    struct setting *setting = find(list, name);
    if (!setting) {
        setting = PUSH(*list);
        setting->name = text_as_utf8(name);
    }
    free(setting->value);
    setting->value = text_as_utf8(value);
}

const char *settings_get(const setting_list *list, const char *name)
{
    const struct setting *setting = find(list, name);
    return setting ? setting->value : NULL;
}

setting_list settings_copy(const setting_list *list)
{
    setting_list copy = {0};
    FOR_EACH (setting, *list)
        *PUSH(copy) = (struct setting){COPY_TEXT(setting->name), COPY_TEXT(setting->value)};
    return copy;
}

void settings_free(setting_list *list)
{
    FOR_EACH (setting, *list) {
        free(setting->name);
        free(setting->value);
    }
    free(list->items);
    *list = (setting_list){0};
}
